from typing import Any

from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, extend_schema
from relayport.console.tools.visibility import (
    visible_tools,
)
from relayport.console.try_it.calling import MAX_KEY_LENGTH, try_tool
from relayport.console.try_it.self_test import run_self_test
from relayport_tools.catalogue import registry
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH


class TrialSerializer(serializers.Serializer[Any]):
    tool = serializers.CharField(max_length=MAX_IDENTIFIER_LENGTH)
    arguments = serializers.DictField(default=dict)
    confirm = serializers.BooleanField(
        default=False, source="confirmed", help_text="Needed to write, except on a sandbox."
    )
    idempotency_key = serializers.CharField(
        required=False, max_length=MAX_KEY_LENGTH, help_text="Needed to write."
    )
    role = serializers.CharField(required=False, max_length=MAX_IDENTIFIER_LENGTH)
    department = serializers.CharField(required=False, max_length=MAX_IDENTIFIER_LENGTH)


class TrialOutcomeSerializer(serializers.Serializer[Any]):
    outcome = serializers.CharField(source="reply.outcome", help_text="As in the audit log.")
    call_id = serializers.UUIDField(source="reply.call_id")
    body = serializers.JSONField(help_text="The tool's result or error.")
    advice = serializers.CharField(
        source="reply.error.advice",
        allow_null=True,
        help_text="If the tool was refused a table or column: the migration line that opens it.",
    )


class TryTool(ApiView):
    needs = Can.TRY_TOOLS
    serializer_class = TrialSerializer

    @extend_schema(responses=TrialOutcomeSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Call a tool under this key's name. What the tool refuses is a 200 with its outcome."""
        given = self.body()
        name = given.pop("tool")
        tool = registry.find(name)
        if not tool or tool.name not in visible_tools(self.access):
            raise Http404(_("There is no tool named %(name)s.") % {"name": name})
        trial = try_tool(self.access, self.tenant, tool, **given)
        return Response(TrialOutcomeSerializer(trial).data)


class SelfTestSerializer(serializers.Serializer[Any]):
    transport = serializers.ChoiceField(["mcp", "rest"], default="mcp")


class SelfTest(ApiView):
    needs = Can.OPERATE
    serializer_class = SelfTestSerializer

    @extend_schema(responses=dict)
    def post(self, request: Request, slug: str) -> Response:
        """Run the read-only part of the self-test. Answers as `relayport selftest --json` does."""
        report = run_self_test(self.staff, self.tenant, request, self.body()["transport"])
        return Response(report.as_json())
