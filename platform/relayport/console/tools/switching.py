"""Switches tools, and tells what came of it: a switch alone does not always put a tool on."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relayport.console.access import staff_access
from relayport.console.tools.visibility import tools_named
from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue.availability import Reason, tool_states
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.models import WithdrawnTool
from relayport_tools.sources.models import Connection

MAX_NAMES = 10


def switch_and_tell(
    request: HttpRequest, tenants: Sequence[Tenant], names: Collection[str], enabled: bool | None
) -> None:
    access = staff_access(request)
    tools = tools_named(access, names)
    before = tool_states(tenants[0]) if len(tenants) == 1 else None
    switch_tools(access.staff, tenants, names, enabled=enabled)
    if before is None:
        _tell_of_many(request, tenants, tools, enabled)
        return
    after, switched = tool_states(tenants[0]), 0
    unmoved = defaultdict(list)
    for tool in tools:
        state = after[tool.name]
        if state.enabled == before[tool.name].enabled:
            unmoved[state.enabled, state.explanation].append(tool.name)
        else:
            switched += 1
    if switched:
        message = ngettext("Switched %(count)d tool.", "Switched %(count)d tools.", switched)
        messages.success(request, message % {"count": switched})
    for (is_on, why), same in unmoved.items():
        message = _("Still on: %(names)s. %(why)s.") if is_on else _still_off()
        level = messages.INFO if enabled in (None, is_on) else messages.WARNING
        messages.add_message(request, level, message % {"names": _listed(same), "why": why})


def _tell_of_many(
    request: HttpRequest, tenants: Sequence[Tenant], tools: list[Tool], enabled: bool | None
) -> None:
    count = _warn_of_those_left_off(request, tenants, tools) if enabled else len(tenants)
    if enabled is None:
        messages.success(request, _("Each tenant's plan decides about these tools."))
    elif count:
        message = ngettext(
            "Switched for %(count)d tenant.", "Switched for %(count)d tenants.", count
        )
        messages.success(request, message % {"count": count})


def _warn_of_those_left_off(
    request: HttpRequest, tenants: Sequence[Tenant], tools: list[Tool]
) -> int:
    """Returns the number of tenants for which any of the tools is on."""
    withdrawn = set(WithdrawnTool.objects.values_list("tool", flat=True))
    if names := [tool.name for tool in tools if tool.name in withdrawn]:
        about = {"names": _listed(names), "why": Reason.WITHDRAWN.label}
        messages.warning(request, _still_off() % about)
    reached: set[int] = set()
    for source in sorted({tool.source for tool in tools if tool.name not in withdrawn}):
        able = {tenant.pk for tenant in tenants}
        if source:
            connections = Connection.objects.filter(source__name=source)
            able &= set(connections.values_list("tenant", flat=True))
        reached |= able
        if left := [tenant.slug for tenant in tenants if tenant.pk not in able]:
            message = _("The tools of %(source)s stay off where it has no connection: %(tenants)s.")
            messages.warning(request, message % {"source": source, "tenants": _listed(left)})
    return len(reached)


def _still_off() -> str:
    return _("Still off: %(names)s. %(why)s.")


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + (f" (+{more})" if more > 0 else "")
