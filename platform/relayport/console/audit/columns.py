"""The columns of the log, for its list and for a tenant's overview."""

from typing import Any

from django.contrib import admin
from django.template.defaultfilters import floatformat
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.templatetags.audit_log import approval_link, outcome_badge, record_link
from relayport.console.templatetags.console import badge, moment
from relayport_tenants.audit.models import OK, AuditEntry


def _clipped(main: object, detail: object = "") -> str:
    return format_html('<div class="clip">{}</div><small class="clip">{}</small>', main, detail)


@admin.display(description=_("Time"))
def time(entry: AuditEntry) -> str:
    return moment(entry.at)


@admin.display(description=_("Tenant"))
def slug(entry: AuditEntry) -> str:
    return _clipped(entry.tenant_slug or "—")


@admin.display(description=_("Tool or action"))
def action(entry: AuditEntry) -> str:
    detail = record_link(entry)
    if entry.kind != AuditEntry.Kind.CALL:
        detail = format_html("{}{}{}", entry.get_kind_display(), detail and " · ", detail)
    return _clipped(format_html('<strong class="mono">{}</strong>', entry.tool or "—"), detail)


@admin.display(description=_("Asked by"))
def asker(entry: AuditEntry) -> str:
    if entry.erased_by:
        return format_html('<span class="subtle">{}</span>', _("Erased"))
    is_staff = entry.kind == AuditEntry.Kind.STAFF
    return _clipped(entry.asked_by or "—", "" if is_staff else entry.actor_id)


@admin.display(description=_("Approval"))
def approval(entry: Any) -> str:
    if entry.access == "write" and not entry.approval_id and entry.final_outcome == OK:
        return badge(_("No approval"), "warn")
    again = badge(_("Used again"), "bad") if entry.reuses_approval else ""
    return _clipped(approval_link(entry.tenant_id, entry.approval_id), again)


@admin.display(description=_("Outcome"))
def ending(entry: AuditEntry) -> str:
    return outcome_badge(entry)


@admin.display(description=_("Took"))
def took(entry: AuditEntry) -> str:
    ran = entry.kind in (AuditEntry.Kind.CALL, AuditEntry.Kind.JOB)
    text = f"{floatformat(entry.duration_ms, '0g')} ms" if ran else "—"
    return format_html('<span class="subtle nowrap">{}</span>', text)


AFTER_TENANT: list[Any] = [action, asker, approval, ending, took]
