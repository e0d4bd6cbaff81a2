"""Use cases that switch tools on and off. Bad values raise Django's `ValidationError`."""

from collections.abc import Collection, Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import (
    Staff,
    change_entry,
    record_change,
    snapshot,
)
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.sweeping import BATCH_SIZE
from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue.registry import named_tools
from relayport_tools.catalogue.tool_limit import within_tool_limit
from relayport_tools.models import ToolSwitch, WithdrawnTool

SWITCH_FIELDS = ("enabled", "allowed_roles", "allowed_departments")


def switch_tools(
    by: Staff,
    tenants: Iterable[Tenant],
    names: Collection[str],
    *,
    are_new: bool = False,
    **changes: Any,
) -> None:
    """Set any of `SWITCH_FIELDS` for each tenant and tool. `enabled=None` follows the plan."""
    tenants, tools = list(tenants), named_tools(names)
    if changes.get("enabled") is False:
        _check_can_be_off(tools)
    ToolSwitch(**changes).clean_fields(exclude=["tenant", "tool"])
    switched = Tenant.objects.filter(pk__in=[tenant.pk for tenant in tenants])
    with within_tool_limit(switched, are_new=are_new):
        stored = {
            (switch.tenant_id, switch.tool): snapshot(switch, SWITCH_FIELDS)
            for switch in ToolSwitch.objects.filter(tenant__in=tenants, tool__in=names)
        }
        unswitched = snapshot(ToolSwitch(), SWITCH_FIELDS)
        switches, entries = [], []
        for tenant in tenants:
            for tool in tools:
                before = stored.get((tenant.pk, tool.name), unswitched)
                after = before | changes | ({"enabled": None} if tool.follows_jobs else {})
                if after != before:
                    switches.append(ToolSwitch(tenant=tenant, tool=tool.name, **after))
                    change: dict[str, Any] = {
                        "record_id": tool.name,
                        "before": before,
                        "after": after,
                    }
                    entries.append(change_entry(by, "tool.switch", tenant=tenant, **change))
        ToolSwitch.objects.bulk_create(
            switches,
            BATCH_SIZE,
            update_conflicts=True,
            unique_fields=["tenant", "tool"],
            update_fields=SWITCH_FIELDS,
        )
        AuditEntry.objects.bulk_create(entries, BATCH_SIZE)
        if "enabled" in changes and stored:
            # Even if it was off already: from here on, it is not an owner's to switch back on.
            by_owners = ToolSwitch.objects.exclude(before_owner="")
            by_owners.filter(tenant__in=tenants, tool__in=names).update(before_owner="")


@transaction.atomic
def withdraw_tool(by: Staff, name: str) -> None:
    """Switch a tool off for everyone, whatever plans and switches say."""
    _check_can_be_off(named_tools([name]))
    if WithdrawnTool.objects.get_or_create(tool=name)[1]:
        _record_withdrawal(by, "tool.withdraw", name, withdrawn=True)


@transaction.atomic
def restore_tool(by: Staff, name: str) -> None:
    """Undo `withdraw_tool`: plans and switches decide again."""
    if WithdrawnTool.objects.filter(tool=name).delete()[0]:
        _record_withdrawal(by, "tool.restore", name, withdrawn=False)


def _record_withdrawal(by: Staff, action: str, name: str, *, withdrawn: bool) -> None:
    before, after = {"withdrawn": not withdrawn}, {"withdrawn": withdrawn}
    record_change(by, action, record_id=name, before=before, after=after)


def _check_can_be_off(tools: Iterable[Tool]) -> None:
    if names := [tool.name for tool in tools if tool.follows_jobs]:
        message = _("%(name)s is on whenever a job tool is, so it cannot be switched off.")
        raise ValidationError([message % {"name": name} for name in names])
