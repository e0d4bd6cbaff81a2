from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from relayport.console.base.columns import link, two_lines
from relayport.console.base.moments import list_url
from relayport.console.links import page_url
from relayport.console.templatetags.console import badge, tone
from relayport_tenants.audit.models import MAX_SEARCHABLE_LENGTH, AuditEntry
from relayport_tenants.base.encoding import encode

register = template.Library()


@register.simple_tag
def approval_link(tenant_id: int | None, approval_id: str) -> str:
    """The approval id, as a link to its story."""
    if not (tenant_id and approval_id):
        return "—"
    url = f"{page_url('approval', tenant_id)}?{urlencode({'id': approval_id})}"
    return format_html('<a href="{}"><code>{}</code></a>', url, approval_id)


@register.simple_tag
def log_url(**filters: object) -> str:
    return list_url(AuditEntry, **filters)


@register.simple_tag
def history_url(entry: AuditEntry, **filters: object) -> str:
    """The log that holds this entry. A slug would not do for a deleted tenant."""
    scope = {"chain": entry.chain_id} if entry.chain_id else {"tenant": entry.tenant_slug}
    return log_url(**scope, **filters)


@register.simple_tag
def record_link(entry: AuditEntry) -> str:
    """The record id, as a link to that record's history."""
    if not 0 < len(entry.record_id) <= MAX_SEARCHABLE_LENGTH:
        return entry.record_id
    return link(history_url(entry, record_id=entry.record_id), entry.record_id)


@register.simple_tag
def outcome_badge(entry: Any) -> str:
    """How it ended, and under that what the caller was told, if that differs."""
    ended = badge(entry.final_outcome, tone(entry.final_outcome))
    if entry.occurrences > 1:
        return format_html("{}&nbsp;×{}", ended, entry.occurrences)
    if entry.final_outcome == entry.outcome:
        return ended
    return two_lines(ended, _("First answer: %(outcome)s") % {"outcome": entry.outcome})


@register.filter
def changed_fields(entry: AuditEntry) -> list[tuple[str, str, str]]:
    """Name, before and after, for a staff change."""
    change = entry.arguments if entry.kind in ("staff", "erasure") else None
    before, after = ((change or {}).get(side) or {} for side in ("before", "after"))
    return [(name, _shown(before, name), _shown(after, name)) for name in before | after]


def _shown(values: dict[str, Any], name: str) -> str:
    value = values.get(name, "—")
    return value if isinstance(value, str) and value else encode(value).decode()
