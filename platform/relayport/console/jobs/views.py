from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.base.form_views import ActionPage
from relayport.console.base.lists import ListPage
from relayport.console.base.views import Page
from relayport.console.links import page_url
from relayport_tenants.models import Tenant
from relayport_tools.jobs.ending import cancel_job
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import stuck_jobs

IN_PANEL = 5
STATES = [*Job.Status.choices, ("stuck", _("Stuck"))]
JOBS = Job.objects.select_related("tenant").defer("arguments").order_by("-pk")


def in_state(jobs: QuerySet[Job], state: str | None) -> QuerySet[Job]:
    if state == "stuck":
        return jobs & stuck_jobs()
    return jobs.filter(status=state) if state else jobs


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    return {"jobs": JOBS.filter(tenant=tenant)[:IN_PANEL]}


class JobFilters(forms.Form):
    state = forms.ChoiceField(label=_("State"), choices=[("", _("Any")), *STATES])


class JobList(ListPage):
    title = _("Jobs")
    template_name = "console/jobs/list.html"
    queryset = JOBS
    filter_form = JobFilters
    search_fields = ("job_id", "tool", "approval_id")
    search_hint = _("Job id, tool or approval id")
    empty_message = _("No jobs yet.")

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        return in_state(rows, filters.get("state"))


class OneJob(Page):
    def get_job(self) -> Job:
        if job := self.visible(JOBS).filter(job_id=self.kwargs["job_id"]).first():
            return job
        raise Http404(_("There is no such job. Finished jobs are deleted after a while."))


class JobPage(OneJob):
    template_name = "console/jobs/job.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        job = self.get_job()
        is_stuck = stuck_jobs().filter(pk=job.pk).exists()
        return super().get_context_data(title=job.tool, job=job, is_stuck=is_stuck)


class Cancel(ActionPage, OneJob):
    needs = Can.OPERATE

    def get_back_url(self) -> str:
        return page_url("job", self.kwargs["job_id"])

    def save(self, form: forms.Form) -> HttpResponse:
        cancel_job(self.staff, self.get_job())
        return self.done(_("The job is cancelled. None of its changes are kept."))
