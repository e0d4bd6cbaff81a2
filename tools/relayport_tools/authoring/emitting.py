"""Emits events from a vendor's own code, inside or outside a tool call."""

from typing import Any

from relayport_events import outbox
from relayport_tenants.isolation.context import scope_is_lifted
from relayport_tenants.models import Tenant
from relayport_tenants.scope import as_owner, current_tenant
from relayport_tools.authoring.calls import running_call


def emit(tenant: Tenant | str, type: str, data: Any, *, id: str | None = None) -> str:
    """Send an event once the current transaction commits, and return its id.

    `tenant` may be a slug. Reached from a tool, as in a model's `save`, this is `call.emit`.
    """
    slug = tenant if isinstance(tenant, str) else tenant.slug
    scoped, call = current_tenant(), running_call.get()
    if scoped and scoped.slug != slug and not scope_is_lifted.get():
        raise RuntimeError("Code in one tenant's scope cannot emit another tenant's events.")
    if call and call.tenant.slug == slug:
        return call.emit(type, data, id=id)
    with as_owner():
        if isinstance(tenant, str):
            tenant = Tenant.objects.get(slug=tenant)
        return outbox.emit(tenant, type, data, id=id)
