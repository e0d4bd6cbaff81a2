from django.urls import path

from relayport.console.api import resource
from relayport.console.jobs import api, views

pages = [
    path("jobs/", views.JobList.as_view(), name="jobs"),
    path("jobs/<str:job_id>/", views.JobPage.as_view(), name="job"),
    path("jobs/<str:job_id>/cancel/", views.Cancel.as_view(), name="job-cancel"),
    path("tenants/<slug:slug>/jobs/", views.JobList.as_view(), name="tenant-jobs"),
]

api_routes = [
    *resource("jobs", api.AllJobs, "all-job"),
    *resource("tenants/<slug:slug>/jobs", api.Jobs, "job"),
]
