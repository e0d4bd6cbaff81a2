"""Use cases for plans. Bad values raise Django's `ValidationError`."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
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
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.registry import named_tools
from relayport_tools.catalogue.tool_limit import check_tool_count, within_tool_limit
from relayport_tools.models import Plan, Subscription

PLAN_FIELDS = ("name", "description", "tools")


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
    with within_tool_limit(Tenant.objects.filter(subscription__plan=plan)):
        apply_change(by, "plan.update", plan, changes, tenant=None)
    return plan


@transaction.atomic
def delete_plan(by: Staff, plan: Plan) -> None:
    if plan.subscriptions.exists():
        raise ValidationError(_("Tenants are on this plan. Move them to another one first."))
    record_change(by, "plan.delete", record_id=plan.pk, before=snapshot(plan, PLAN_FIELDS))
    plan.delete()


def assign_plan(by: Staff, tenant: Tenant, plan: Plan | None, *, is_new: bool = False) -> None:
    move_to_plan(by, [tenant], plan, are_new=is_new)


def move_to_plan(
    by: Staff, tenants: Collection[Tenant], plan: Plan | None, *, are_new: bool = False
) -> int:
    """Returns how many were not on that plan already."""
    ids = [tenant.pk for tenant in tenants]
    with within_tool_limit(Tenant.objects.filter(pk__in=ids), are_new=are_new):
        subscribed = Subscription.objects.filter(tenant__in=ids).select_related("plan")
        previous = {each.tenant_id: each.plan for each in subscribed}
        moved = [tenant for tenant in tenants if previous.get(tenant.pk) != plan]
        entries = []
        for tenant in moved:
            about: dict[str, Any] = {"tenant": tenant, "record_id": tenant.pk}
            before, after = ({"plan": p and p.name} for p in (previous.get(tenant.pk), plan))
            entries.append(change_entry(by, "tenant.plan", before=before, after=after, **about))
        Subscription.objects.filter(tenant__in=moved).delete()
        if plan:
            new = [Subscription(tenant=tenant, plan=plan) for tenant in moved]
            Subscription.objects.bulk_create(new, BATCH_SIZE)
        AuditEntry.objects.bulk_create(entries, BATCH_SIZE)
    return len(moved)


def _plan_tools(names: Collection[str], already: Collection[str] = ()) -> list[str]:
    # A plan may keep the name of a tool that is out of the catalogue for now.
    named_tools(set(names) - set(already))
    tools = registry.all_tools()
    kept = {name for name in names if name not in tools or not tools[name].follows_jobs}
    check_tool_count(_("The plan"), kept, tools)
    return sorted(kept)
