"""Keeps every tenant within the contract's limit on the number of tools."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.contract import MAX_TOOLS
from relayport_tools.models import ToolSwitch


def lock_switches() -> None:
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
def within_tool_limit(tenants: QuerySet[Tenant], *, are_new: bool = False) -> Iterator[None]:
    """An atomic block that is undone if it leaves one of the tenants with too many tools."""
    with transaction.atomic():
        # Nobody else can see a tenant that this transaction made, so only the limit could need the
        # lock. Taking it always would make every signup in a host wait for the previous one.
        if not are_new or len(registry.all_tools()) > MAX_TOOLS:
            lock_switches()
        yield
        tools = registry.all_tools()
        if len(tools) <= MAX_TOOLS:
            return
        names = tools_by_tenant(tenants)
        for pk, slug in tenants.filter(pk__in=names).values_list("pk", "slug"):
            check_tool_count(slug, names[pk], tools)


def check_tool_count(owner: str, names: set[str], tools: dict[str, Tool]) -> None:
    if (count := count_tools(names, tools)) > MAX_TOOLS:
        raise ValidationError(
            _("%(owner)s would have %(count)d tools on; a connector may have at most %(limit)d.")
            % {"owner": owner, "count": count, "limit": MAX_TOOLS}
        )
