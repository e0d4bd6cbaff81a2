from types import SimpleNamespace
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, ApiViewSet, extend_schema
from relayport.console.api.paging import ListPages
from relayport.console.tools import reach
from relayport.console.tools.visibility import (
    tool_named,
    tools_named,
    visible_states,
    visible_tools,
)
from relayport_tools.catalogue.availability import Reason, tool_states
from relayport_tools.catalogue.switches import restore_tool, switch_tools, withdraw_tool


def words(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class SwitchSerializer(serializers.Serializer[Any]):
    enabled = serializers.BooleanField(
        required=False, allow_null=True, help_text="Send null to follow the plan again."
    )
    allowed_roles = words(required=False)
    allowed_departments = words(required=False)


class DefinitionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(read_only=True)
    access = serializers.CharField(source="tool.access", read_only=True)
    description = serializers.CharField(source="tool.description", read_only=True)
    deprecated = serializers.CharField(source="tool.deprecated", read_only=True)


class TenantToolSerializer(DefinitionSerializer, SwitchSerializer):
    reason = serializers.ChoiceField(Reason.choices, read_only=True)
    explanation = serializers.CharField(read_only=True)


class ToolSerializer(DefinitionSerializer):
    input_schema = serializers.DictField(source="tool.published_schema", read_only=True)
    withdrawn = serializers.BooleanField(help_text="Off for everyone, whatever switches say.")
    plans = words(read_only=True)
    tenants = serializers.IntegerField(read_only=True, help_text="How many have it switched on.")


class CallerSerializer(serializers.Serializer[Any]):
    tenant = serializers.CharField()
    calls = serializers.IntegerField()
    last_call_at = serializers.DateTimeField()
    tokens = words()


class ToolQuery(serializers.Serializer[Any]):
    deprecated = serializers.BooleanField(required=False)


class BulkSwitchSerializer(SwitchSerializer):
    tools = words(allow_empty=False)
    tenants = words(required=False, allow_empty=False, help_text="Slugs.")
    all_tenants = serializers.BooleanField(default=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["all_tenants"] == ("tenants" in attrs):
            raise serializers.ValidationError(_("Send either tenants or all_tenants."))
        return attrs


NAME = OpenApiParameter("name", str, "path")


class ToolViewSet(ApiViewSet):
    pagination_class = ListPages
    ordering = lookup_field = "name"
    lookup_value_converter = "str"

    def paginate_queryset(self, queryset: Any) -> Any:
        """Takes a list."""
        return super().paginate_queryset(queryset)


class TenantTools(ToolViewSet):
    """Every tool of the catalogue, and why it is on or off for this tenant."""

    serializer_class = TenantToolSerializer
    needs_to_change = Can.SWITCH_TOOLS

    def list(self, request: Request, **kwargs: Any) -> Response:
        page = self.paginate_queryset(list(visible_states(self.access, self.tenant).values()))
        return self.get_paginated_response(TenantToolSerializer(page, many=True).data)

    @extend_schema(parameters=[NAME])
    def retrieve(self, request: Request, name: str, **kwargs: Any) -> Response:
        state = tool_states(self.tenant)[tool_named(self.access, name).name]
        return Response(TenantToolSerializer(state).data)

    @extend_schema(parameters=[NAME])
    def partial_update(self, request: Request, name: str, **kwargs: Any) -> Response:
        switch_tools(self.staff, [self.tenant], [tool_named(self.access, name).name], **self.body())
        return self.retrieve(request, name)


class Catalogue(ToolViewSet):
    """The tools that all tenants draw on."""

    serializer_class = ToolSerializer
    needs_to_change = Can.MANAGE_CATALOGUE
    paged_actions = ("list", "callers")

    @extend_schema(parameters=[ToolQuery])
    def list(self, request: Request) -> Response:
        wanted, tools = self.query(ToolQuery).get("deprecated"), visible_tools(self.access).values()
        page = self.paginate_queryset([t for t in tools if wanted in (None, bool(t.deprecated))])
        reached = reach.reach_of(page, self.access)
        return self.get_paginated_response(ToolSerializer(reached, many=True).data)

    @extend_schema(parameters=[NAME])
    def retrieve(self, request: Request, name: str) -> Response:
        [reached] = reach.reach_of([tool_named(self.access, name)], self.access)
        return Response(ToolSerializer(reached).data)

    @extend_schema(parameters=[NAME])
    def partial_update(self, request: Request, name: str) -> Response:
        tool_named(self.access, name)
        if (withdrawn := self.body().get("withdrawn")) is not None:
            (withdraw_tool if withdrawn else restore_tool)(self.staff, name)
        return self.retrieve(request, name)

    @extend_schema(parameters=[NAME], responses=CallerSerializer(many=True))
    @action(detail=True)
    def callers(self, request: Request, name: str) -> Response:
        """The tenants that have called it in the last 30 days."""
        recent = reach.recent_callers([tool_named(self.access, name).name], self.access)
        callers = [
            SimpleNamespace(**caller, name=str(caller["tenant"]))
            for caller in reach.with_tenants(recent, self.access)
        ]
        page = self.paginate_queryset(sorted(callers, key=lambda caller: caller.name))
        return self.get_paginated_response(CallerSerializer(page, many=True).data)


class SwitchTools(ApiView):
    """Switch or limit many tools for many tenants, all or nothing."""

    needs = Can.SWITCH_TOOLS
    serializer_class = BulkSwitchSerializer

    @extend_schema(responses={204: None})
    def post(self, request: Request) -> Response:
        changes, tenants = self.body(), self.access.tenants
        slugs = set(changes.pop("tenants", ()))
        if changes.pop("all_tenants"):
            self.access.require(Can.MANAGE_CATALOGUE)
        else:
            tenants = tenants.filter(slug__in=slugs)
        if missing := sorted(slugs - {tenant.slug for tenant in tenants}):
            message = _("There is no tenant %(slug)s.") % {"slug": ", ".join(missing)}
            raise serializers.ValidationError({"tenants": message})
        names = [tool.name for tool in tools_named(self.access, changes.pop("tools"))]
        switch_tools(self.staff, tenants, names, **changes)
        return Response(status=204)
