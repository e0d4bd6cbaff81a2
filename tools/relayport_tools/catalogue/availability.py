"""Which tools a tenant has, and why."""

from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext_lazy as _

from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.models import Plan, ToolSwitch, WithdrawnTool


class Reason(models.TextChoices):
    WITHDRAWN = "withdrawn", _("Off for everyone")
    UNAVAILABLE = "unavailable", _("Not available to this tenant")
    SWITCHED_ON = "switched_on", _("Switched on for this tenant")
    SWITCHED_OFF = "switched_off", _("Switched off for this tenant")
    IN_PLAN = "in_plan", _("In the plan")
    NOT_IN_PLAN = "not_in_plan", _("Not in the plan")
    JOBS_ON = "jobs_on", _("On because a job tool is on")
    JOBS_OFF = "jobs_off", _("Off until a job tool is on")


_REASONS_TO_BE_ON = {Reason.SWITCHED_ON, Reason.IN_PLAN, Reason.JOBS_ON}


@dataclass
class ToolState:
    tool: Tool
    reason: Reason
    allowed_roles: list[str]
    allowed_departments: list[str]
    # Why it is unavailable, in its source's words.
    detail: str = ""

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def enabled(self) -> bool:
        return self.reason in _REASONS_TO_BE_ON

    @property
    def explanation(self) -> str:
        return self.detail or str(self.reason.label)


def decide(withdrawn: bool, switch: bool | None, in_plan: bool) -> Reason:
    if withdrawn:
        return Reason.WITHDRAWN
    if switch is not None:
        return Reason.SWITCHED_ON if switch else Reason.SWITCHED_OFF
    return Reason.IN_PLAN if in_plan else Reason.NOT_IN_PLAN


def is_on(withdrawn: bool, switch: bool | None, in_plan: bool) -> bool:
    return decide(withdrawn, switch, in_plan) in _REASONS_TO_BE_ON


def tool_states(tenant: Tenant, *, with_jobs: bool = False) -> dict[str, ToolState]:
    """Every tool of the catalogue, in order of name.

    `with_jobs` is for a caller whose writes become jobs, whether or not a job tool is on.
    """
    plan = Plan.objects.filter(subscriptions__tenant=tenant).first()
    planned = set(plan.tools if plan else ())
    withdrawn = set(WithdrawnTool.objects.values_list("tool", flat=True))
    switches = {switch.tool: switch for switch in ToolSwitch.objects.filter(tenant=tenant)}
    offers = registry.offers(tenant.pk)
    unswitched = ToolSwitch()

    states = {}
    for name, tool in registry.all_tools().items():
        switch = switches.get(name, unswitched)
        reason = decide(name in withdrawn, switch.enabled, name in planned)
        state = states[name] = ToolState(
            tool, reason, switch.allowed_roles, switch.allowed_departments
        )
        # A source that is newer than `offers` has no connections yet.
        offer = offers.get(name, "") if tool.source else tool
        if isinstance(offer, Tool):
            state.tool = offer
        elif name not in withdrawn:
            state.reason, state.detail = Reason.UNAVAILABLE, offer

    has_jobs = with_jobs or any(state.enabled and state.tool.job for state in states.values())
    for state in states.values():
        if state.tool.follows_jobs:
            state.reason = Reason.JOBS_ON if has_jobs else Reason.JOBS_OFF
    return states


def enabled_tools(tenant: Tenant, *, with_jobs: bool = False) -> list[Tool]:
    states = tool_states(tenant, with_jobs=with_jobs)
    return [state.tool for state in states.values() if state.enabled]
