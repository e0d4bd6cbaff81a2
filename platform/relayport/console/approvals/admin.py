from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.approvals.filters import ApprovalFilters
from relayport.console.base.columns import link, tenant_link, time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.links import admin_url
from relayport.console.site import site
from relayport.console.templatetags.audit_log import approval_link
from relayport.console.templatetags.console import badge, moment, tone
from relayport_tools.jobs.models import Approval
from relayport_tools.jobs.staff_copy import staff_copy


@admin.register(Approval, site=site)
class ApprovalAdmin(ConsoleAdmin):
    lead = _("Writes that were held for a person. Only the tenant's own approvers decide them.")
    empty_message = _("No write has been held for approval.")
    filterset_class = ApprovalFilters
    list_display = [
        "write",
        tenant_link,
        "state",
        "asker",
        "decider",
        time_column("created_at", _("Created"), relative=True),
    ]
    ordering, sortable_by = ["-pk"], ()
    readonly_fields: ClassVar[Any] = [
        *("story", "state", "asker", "asked_at", "decider", "note", "outcome", "arguments")
    ]
    fields = readonly_fields

    def get_queryset(self, request: HttpRequest) -> QuerySet[Approval]:
        rows = super().get_queryset(request).select_related("tenant", "job", "decided_by")
        return rows.defer("job__arguments")

    def record_title(self, record: Approval) -> str:
        return record.job.tool

    @admin.display(description=_("Tool"))
    def write(self, approval: Approval) -> str:
        return two_lines(approval.job.tool, approval.public_id)

    @admin.display(description=_("Approval"))
    def story(self, approval: Approval) -> str:
        return approval_link(approval.tenant_id, approval.public_id)

    @admin.display(description=_("State"))
    def state(self, approval: Approval) -> str:
        return badge(approval.get_status_display(), tone(approval.status))

    @admin.display(description=_("Asked by"))
    def asker(self, approval: Approval) -> str:
        actor = approval.job.actor or {}
        return _over(actor.get("name") or actor.get("id") or "—", approval.job.token_name)

    @admin.display(description=_("Created"))
    def asked_at(self, approval: Approval) -> str:
        return moment(approval.created_at)

    @admin.display(description=_("Decided by"))
    def decider(self, approval: Approval) -> str:
        if not approval.decided_at:
            return "—"
        return _over(approval.decided_by or "—", moment(approval.decided_at))

    @admin.display(description=_("Job"))
    def outcome(self, approval: Approval) -> str:
        job = approval.job
        status = render_to_string("console/jobs/status.html", {"job": job})
        return format_html("{} {}", link(admin_url(job), job.job_id), status)

    @admin.display(description=_("Arguments"))
    def arguments(self, approval: Approval) -> str:
        shown = staff_copy(approval.job).arguments
        return format_html("<pre>{}</pre>{}", shown.text, shown.note) if shown.text else shown.note


def _over(main: object, detail: object) -> str:
    """Two lines, in a list and on a record's page alike."""
    return format_html("<div>{}</div><small>{}</small>", main, detail)
