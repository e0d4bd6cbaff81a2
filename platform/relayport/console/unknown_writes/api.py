from datetime import datetime
from functools import cached_property
from typing import Any

from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.unknown_writes.filters import WriteFilters
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import (
    MAX_NOTE_LENGTH,
    request_of,
    resend_until,
    settle_write,
)


class UnknownWriteSerializer(serializers.ModelSerializer[IdempotencyKey]):
    tenant = serializers.CharField(source="tenant.slug")
    request = serializers.SerializerMethodField()
    resend_until = serializers.SerializerMethodField(
        help_text="Until then, a retry with the same key is sent again. Null if none is."
    )

    class Meta:
        model = IdempotencyKey
        fields = ("id", "tenant", "tool", "key", "call_id", "created_at", "request", "resend_until")

    def get_request(self, write: IdempotencyKey) -> dict[str, Any]:
        return request_of(write)

    def get_resend_until(self, write: IdempotencyKey) -> datetime | None:
        return resend_until(write, self.tools)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """Read once for a whole list."""
        return registry.all_tools()


class SettlementSerializer(serializers.Serializer[Any]):
    carried_out = serializers.BooleanField()
    record_id = serializers.CharField(
        default="", allow_blank=True, max_length=MAX_IDENTIFIER_LENGTH
    )
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_NOTE_LENGTH)


class UnknownWrites(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Writes that were sent to another system, which gave no clear answer."""

    queryset = IdempotencyKey.objects.unknown().select_related("tenant")
    filterset_class = WriteFilters
    serializer_class = UnknownWriteSerializer
    needs_to_change = Can.OPERATE

    @extend_schema(request=SettlementSerializer, responses={204: None})
    @action(["post"], detail=True)
    def settle(self, request: Request, **kwargs: Any) -> Response:
        """If it was carried out, a retry gets a success; if not, a retry sends it again."""
        settle_write(self.staff, self.get_object(), **self.body(SettlementSerializer))
        return Response(status=204)
