"""Staff who are limited to some tenants see only the tools and plans that those can have.

A source may be one customer's own system, so even the names of its tools are that customer's.
"""

from collections.abc import Collection
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast
from django.http import Http404
from django.utils.translation import gettext as _

from relayport.console.access import Access
from relayport.console.sources.visibility import visible_sources
from relayport_tenants.models import Tenant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.availability import ToolState, tool_states
from relayport_tools.models import Plan, Subscription

NAMES = ArrayField(TextField())


class CommonNames(Func):
    template = "ARRAY(SELECT unnest(%(expressions)s) ORDER BY 1)"
    arg_joiner = ") INTERSECT SELECT unnest("
    output_field = NAMES


def visible_tools(access: Access) -> dict[str, Tool]:
    tools = registry.all_tools()
    if access.all_tenants:
        return tools
    sources = set(visible_sources(access).values_list("name", flat=True))
    return {name: tool for name, tool in tools.items() if not tool.source or tool.source in sources}


def visible_states(access: Access, tenant: Tenant) -> dict[str, ToolState]:
    tools = visible_tools(access)
    return {name: state for name, state in tool_states(tenant).items() if name in tools}


def tool_named(access: Access, name: str) -> Tool:
    """A tool that is out of sight gets the same answer as one that does not exist."""
    if tool := visible_tools(access).get(name):
        return tool
    raise Http404(_("There is no tool named %(name)s.") % {"name": name})


def tools_named(access: Access, names: Collection[str]) -> list[Tool]:
    tools = visible_tools(access)
    if unknown := sorted(set(names) - tools.keys()):
        raise ValidationError(_("No such tool: %(names)s.") % {"names": ", ".join(unknown)})
    return [tools[name] for name in sorted(set(names))]


def visible_plans(access: Access) -> QuerySet[Any]:
    """The tenants' own plans, and those with no hidden tool. Show `visible_tools`, not `tools`."""
    if access.all_tenants:
        return Plan.objects.annotate(visible_tools=F("tools"))
    names = list(visible_tools(access))
    own = access.limit(Subscription.objects.all()).values("plan")
    plans = Plan.objects.filter(Q(pk__in=own) | Q(tools__contained_by=names))
    return plans.annotate(visible_tools=CommonNames("tools", Cast(Value(names, NAMES), NAMES)))
