"""Gives a tool's new version to those who have the old one."""

from collections.abc import Iterator, Mapping

from django.db.models import Q

from relayport_tenants.audit.changes import Staff, apply_change, change_entry, snapshot
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.sweeping import BATCH_SIZE
from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import SWITCH_FIELDS, withdraw_tool
from relayport_tools.catalogue.tool_limit import count_tools, lock_switches, tools_by_tenant
from relayport_tools.contract import MAX_TOOLS
from relayport_tools.models import Plan, ToolSwitch, WithdrawnTool


def pass_on(by: Staff, successors: Mapping[str, str]) -> dict[str, list[str]]:
    """Copy plans, switches and withdrawal from each old name to its new one, in a transaction.

    Returns for each new name the plans and tenants that go without, for want of room.
    """
    if not successors:
        return {}
    lock_switches()
    tools = registry.all_tools()
    for withdrawn in WithdrawnTool.objects.filter(tool__in=successors):
        withdraw_tool(by, successors[withdrawn.tool])
    return {new: list(_pass_on(by, old, new, tools)) for old, new in successors.items()}


def _pass_on(by: Staff, old: str, new: str, tools: dict[str, Tool]) -> Iterator[str]:
    plans = list(Plan.objects.filter(tools__contains=[old]))
    stored = ToolSwitch.objects.filter(tool=old)
    switches = {switch.tenant_id: snapshot(switch, SWITCH_FIELDS) for switch in stored}
    tenants = Tenant.objects.filter(
        Q(subscription__plan__in=plans) | Q(pk__in=stored.values("tenant"))
    )
    had = tools_by_tenant(tenants)

    for plan in plans:
        if count_tools({*plan.tools, new}, tools) > MAX_TOOLS:
            yield plan.name
        else:
            apply_change(
                by, "plan.update", plan, {"tools": sorted({*plan.tools, new})}, tenant=None
            )

    before_owner = dict(stored.values_list("tenant", "before_owner"))
    planned = set(
        tenants.filter(subscription__plan__tools__contains=[new]).values_list("pk", flat=True)
    )
    unswitched = snapshot(ToolSwitch(), SWITCH_FIELDS)
    copies, entries = [], []
    for tenant in tenants.order_by("slug"):
        after = switches.get(tenant.pk, unswitched)
        if old in had[tenant.pk]:
            if count_tools({*had[tenant.pk], new}, tools) > MAX_TOOLS:
                after = after | {"enabled": False if tenant.pk in planned else None}
                yield tenant.slug
            elif tenant.pk not in planned:
                after = after | {"enabled": True}
        if after != unswitched:
            earlier = before_owner.get(tenant.pk, "")
            copies.append(ToolSwitch(tenant=tenant, tool=new, before_owner=earlier, **after))
            entries.append(
                change_entry(
                    by, "tool.switch", tenant=tenant, record_id=new, before=unswitched, after=after
                )
            )
    ToolSwitch.objects.filter(tool=new).delete()
    ToolSwitch.objects.bulk_create(copies, BATCH_SIZE)
    AuditEntry.objects.bulk_create(entries, BATCH_SIZE)
