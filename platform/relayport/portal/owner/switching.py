"""An owner switches tools off, and back on as far as the plan or staff gave them."""

from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.availability import Reason, ToolState, tool_states
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.catalogue.tool_limit import lock_switches
from relayport_tools.models import Plan, ToolSwitch

Before = ToolSwitch.Before


def owners_tools(tenant: Tenant) -> dict[str, ToolState]:
    """Those that are on, and those that only an owner's choice keeps off."""
    plan = Plan.objects.filter(subscriptions__tenant=tenant).first()
    planned = set(plan.tools if plan else ())
    paused = {
        name
        for name, before in _positions_before(tenant).items()
        if before == Before.ON or name in planned
    }
    return {
        name: state
        for name, state in tool_states(tenant).items()
        if not state.tool.follows_jobs
        and (state.enabled or (state.reason == Reason.SWITCHED_OFF and name in paused))
    }


@transaction.atomic
def switch_as_owner(
    by: Staff, tenant: Tenant, *, on: Collection[str] = (), off: Collection[str] = ()
) -> None:
    lock_switches()
    states, earlier = owners_tools(tenant), _positions_before(tenant)
    if beyond := sorted({*on, *off} - states.keys()):
        raise ValidationError(_("No such tool: %(names)s.") % {"names": ", ".join(beyond)})
    for reason, before in ((Reason.IN_PLAN, Before.PLAN), (Reason.SWITCHED_ON, Before.ON)):
        if names := [name for name in off if states[name].reason == reason]:
            switch_tools(by, [tenant], names, enabled=False)
            ToolSwitch.objects.filter(tenant=tenant, tool__in=names).update(before_owner=before)
    for before, enabled in ((Before.PLAN, None), (Before.ON, True)):
        if names := [name for name in on if earlier.get(name) == before]:
            switch_tools(by, [tenant], names, enabled=enabled)


def _positions_before(tenant: Tenant) -> dict[str, str]:
    switches = ToolSwitch.objects.filter(tenant=tenant).exclude(before_owner="")
    return dict(switches.values_list("tool", "before_owner"))
