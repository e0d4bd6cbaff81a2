from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.api import resource
from relayport.console.subject import Link, Panel, Subject
from relayport.console.subjects.jobs import api, pages

subject = Subject(
    pages=[
        path("jobs/", pages.JobList.as_view(), name="jobs"),
        path("jobs/<str:job_id>/", pages.JobPage.as_view(), name="job"),
        path("jobs/<str:job_id>/cancel/", pages.Cancel.as_view(), name="job-cancel"),
        path("tenants/<slug:slug>/jobs/", pages.JobList.as_view(), name="tenant-jobs"),
    ],
    api=[
        *resource("jobs", api.AllJobs, "all-job"),
        *resource("tenants/<slug:slug>/jobs", api.Jobs, "job"),
    ],
    sidebar=[Link(_("Jobs"), "jobs", "pending_actions", section="activity", order=60)],
    tenant_tabs=[Link(_("Jobs"), "tenant-jobs", order=70)],
    tenant_panels=[Panel("console/jobs/panel.html", pages.panel, order=70)],
)
