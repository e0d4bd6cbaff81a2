from typing import Any

from django import template
from django.utils.html import format_html

from relayport.console.base.moments import filtered_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.encoding import encode

register = template.Library()


@register.simple_tag
def approval_link(tenant_id: int | None, approval_id: str) -> str:
    """The approval id, as a link to its story."""
    if not (tenant_id and approval_id):
        return "—"
    url = filtered_url("approval", tenant_id, id=approval_id)
    return format_html('<a href="{}"><code>{}</code></a>', url, approval_id)


@register.simple_tag
def log_url(**filters: object) -> str:
    return filtered_url("audit", **filters)


@register.filter
def changed_fields(entry: AuditEntry) -> list[tuple[str, str, str]]:
    """Name, before and after, for a staff change."""
    change = entry.arguments if entry.kind in ("staff", "erasure") else None
    before, after = ((change or {}).get(side) or {} for side in ("before", "after"))
    return [(name, _shown(before, name), _shown(after, name)) for name in before | after]


def _shown(values: dict[str, Any], name: str) -> str:
    value = values.get(name, "—")
    return value if isinstance(value, str) and value else encode(value).decode()
