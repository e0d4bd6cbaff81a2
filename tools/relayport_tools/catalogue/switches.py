"""Use cases that switch tools and manage plans. Bad values raise Django's `ValidationError`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import (
    Staff,
    apply_change,
    change_entry,
    record_change,
    snapshot,
)
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.sweeping import BATCH_SIZE
from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.contract import MAX_TOOLS
from relayport_tools.models import Plan, Subscription, ToolSwitch, WithdrawnTool

SWITCH_FIELDS = ("enabled", "allowed_roles", "allowed_departments")
PLAN_FIELDS = ("name", "description", "tools")


def switch_tools(
    by: Staff, tenants: Iterable[Tenant], names: Collection[str], **changes: Any
) -> None:
    """Set any of `SWITCH_FIELDS` for each tenant and tool. `enabled=None` follows the plan."""
    tenants, tools = list(tenants), _named_tools(names)
    if changes.get("enabled") is False:
        _check_can_be_off(tools)
    ToolSwitch(**changes).clean_fields(exclude=["tenant", "tool"])
    with _within_tool_limit(Tenant.objects.filter(pk__in=[tenant.pk for tenant in tenants])):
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


@transaction.atomic
def withdraw_tool(by: Staff, name: str) -> None:
    """Switch a tool off for everyone, whatever plans and switches say."""
    _check_can_be_off(_named_tools([name]))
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


@transaction.atomic
def create_plan(
    by: Staff, *, name: str, tools: Collection[str] = (), description: str = ""
) -> Plan:
    plan = Plan(name=name, description=description, tools=_plan_tools(tools))
    plan.full_clean()
    plan.save()
    record_change(by, "plan.create", record_id=plan.pk, after=snapshot(plan, PLAN_FIELDS))
    return plan


def update_plan(by: Staff, plan: Plan, **changes: Any) -> Plan:
    if "tools" in changes:
        changes["tools"] = _plan_tools(changes["tools"], already=plan.tools)
    with _within_tool_limit(Tenant.objects.filter(subscription__plan=plan)):
        apply_change(by, "plan.update", plan, changes, tenant=None)
    return plan


@transaction.atomic
def delete_plan(by: Staff, plan: Plan) -> None:
    if plan.subscriptions.exists():
        raise ValidationError(_("Tenants are on this plan. Move them to another one first."))
    record_change(by, "plan.delete", record_id=plan.pk, before=snapshot(plan, PLAN_FIELDS))
    plan.delete()


def assign_plan(by: Staff, tenant: Tenant, plan: Plan | None) -> None:
    with _within_tool_limit(Tenant.objects.filter(pk=tenant.pk)):
        previous = Plan.objects.filter(subscriptions__tenant=tenant).first()
        if previous == plan:
            return
        Subscription.objects.filter(tenant=tenant).delete()
        if plan:
            Subscription.objects.create(tenant=tenant, plan=plan)
        before, after = ({"plan": each and each.name} for each in (previous, plan))
        record_change(
            by, "tenant.plan", tenant=tenant, record_id=tenant.pk, before=before, after=after
        )


def _named_tools(names: Iterable[str]) -> list[Tool]:
    tools, names = registry.all_tools(), set(names)
    if unknown := sorted(names - tools.keys()):
        raise ValidationError(_("No such tool: %(names)s.") % {"names": ", ".join(unknown)})
    return [tools[name] for name in sorted(names)]


def _check_can_be_off(tools: Iterable[Tool]) -> None:
    if names := [tool.name for tool in tools if tool.follows_jobs]:
        message = _("%(name)s is on whenever a job tool is, so it cannot be switched off.")
        raise ValidationError([message % {"name": name} for name in names])


def _plan_tools(names: Collection[str], already: Collection[str] = ()) -> list[str]:
    # A plan may keep the name of a tool that is out of the catalogue for now.
    _named_tools(set(names) - set(already))
    tools = registry.all_tools()
    kept = {name for name in names if name not in tools or not tools[name].follows_jobs}
    _check_tool_count(_("The plan"), kept, tools)
    return sorted(kept)


def lock_toggles() -> None:
    """One change at a time, or two that each fit could together pass the limit."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('relayport toggles'), 0)")


def tools_by_tenant(tenants: QuerySet[Tenant]) -> dict[int, set[str]]:
    """The names that each tenant's plan and switches put on."""
    switched: defaultdict[tuple[int, bool | None], set[str]] = defaultdict(set)
    switches = ToolSwitch.objects.filter(tenant__in=tenants)
    for tenant_id, enabled, tool in switches.values_list("tenant", "enabled", "tool"):
        switched[tenant_id, enabled].add(tool)
    return {
        pk: (set(planned or ()) | switched[pk, True]) - switched[pk, False]
        for pk, planned in tenants.values_list("pk", "subscription__plan__tools")
    }


def count_tools(names: set[str], tools: dict[str, Tool]) -> int:
    """With those that come on beside a job tool."""
    names = names & tools.keys()
    if any(tools[name].job for name in names):
        names |= {name for name, tool in tools.items() if tool.follows_jobs}
    return len(names)


@contextmanager
def _within_tool_limit(tenants: QuerySet[Tenant]) -> Iterator[None]:
    """An atomic block that is undone if it leaves one of the tenants with too many tools."""
    with transaction.atomic():
        lock_toggles()
        yield
        tools = registry.all_tools()
        if len(tools) <= MAX_TOOLS:
            return
        names = tools_by_tenant(tenants)
        for pk, slug in tenants.filter(pk__in=names).values_list("pk", "slug"):
            _check_tool_count(slug, names[pk], tools)


def _check_tool_count(owner: str, names: set[str], tools: dict[str, Tool]) -> None:
    if (count := count_tools(names, tools)) > MAX_TOOLS:
        raise ValidationError(
            _("%(owner)s would have %(count)d tools on; a connector may have at most %(limit)d.")
            % {"owner": owner, "count": count, "limit": MAX_TOOLS}
        )
