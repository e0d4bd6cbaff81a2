from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.template.defaultfilters import truncatechars
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from relayport.console.base.columns import tenant_link, time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.jobs.filters import JobFilters
from relayport.console.jobs.views import Cancel, CancelMany
from relayport.console.site import site
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import stuck_jobs
from relayport_tools.jobs.staff_copy import staff_copy


@admin.register(Job, site=site)
class JobAdmin(ConsoleAdmin):
    empty_message = _("No jobs yet.")
    filterset_class = JobFilters
    list_display = [
        "job",
        tenant_link,
        "state",
        "asked_by",
        time_column("created_at", _("Created"), relative=True),
    ]
    ordering, sortable_by = ["-pk"], ()
    actions = [CancelMany.as_action()]
    record_pages = {"cancel": Cancel}
    readonly_fields: ClassVar[Any] = ["job_id"]
    fields = readonly_fields
    change_form_template = "console/jobs/job.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return super().get_queryset(request).select_related("tenant").defer("arguments")

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        try:
            return super().get_object(request, object_id, from_field)
        except Http404:
            message = _("There is no such job. Finished jobs are deleted after a while.")
            raise Http404(message) from None

    @admin.display(description=_("Job"))
    def job(self, job: Job) -> str:
        return two_lines(job.tool, job.job_id)

    @admin.display(description=_("State"))
    def state(self, job: Job) -> str:
        why = job.retry_reason if job.status == Job.Status.QUEUED else ""
        why = (job.error_for_staff or {}).get("message", why)
        status = render_to_string("console/jobs/status.html", {"job": job})
        return two_lines(status, truncatechars(why, 60))

    @admin.display(description=_("Asked by"))
    def asked_by(self, job: Job) -> str:
        actor = job.actor or {}
        return two_lines(actor.get("name") or actor.get("id") or job.token_name, job.approval_id)

    def record_title(self, record: Job) -> str:
        return record.tool

    def render_change_form(self, request: Any, context: Any, *args: Any, **options: Any) -> Any:
        job = context["original"]
        is_stuck = stuck_jobs().filter(pk=job.pk).exists()
        context |= {"job": job, "is_stuck": is_stuck, "copy": staff_copy(job)}
        return super().render_change_form(request, context, *args, **options)
