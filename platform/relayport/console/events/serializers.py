from typing import Any

from rest_framework import serializers

from relayport.console.base.moments import SpanEnd
from relayport_events.endpoints import EDITABLE
from relayport_events.models import Attempt, Delivery, Endpoint, Event


class EndpointSerializer(serializers.ModelSerializer[Endpoint]):
    tenant = serializers.CharField(source="tenant.slug", read_only=True)
    health = serializers.ChoiceField(Endpoint.Health.choices, read_only=True)
    headers = serializers.DictField(child=serializers.CharField(), write_only=True, required=False)
    header_names = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Endpoint
        fields = (
            *("id", "tenant", *EDITABLE, "enabled", "headers", "header_names", "created_at"),
            *("health", "off_reason", "last_success_at", "failing_since", "last_error"),
            "previous_secret_expires_at",
        )


class EndpointWithSecretSerializer(EndpointSerializer):
    secret = serializers.CharField(read_only=True, help_text="Shown only this once.")

    class Meta:
        model = Endpoint
        fields = (*EndpointSerializer.Meta.fields, "secret")


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    class Meta:
        model = Attempt
        fields = ("started_at", "duration_ms", "status_code", "error", "reply")


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    event_id = serializers.CharField(source="event.public_id")
    event_type = serializers.CharField(source="event.type")
    attempts = AttemptSerializer(many=True)

    class Meta:
        model = Delivery
        fields = ("id", "event_id", "event_type", "status", "next_attempt_at", "attempts")


class DeliveryStatusSerializer(serializers.ModelSerializer[Delivery]):
    class Meta:
        model = Delivery
        fields = ("id", "endpoint", "status")


class EventSummarySerializer(serializers.ModelSerializer[Event]):
    id = serializers.CharField(source="public_id")
    deliveries = DeliveryStatusSerializer(many=True)

    class Meta:
        model = Event
        fields: tuple[str, ...] = (
            *("id", "type", "approval_id", "call_id"),
            *("created_at", "erased", "deliveries"),
        )


class EventSerializer(EventSummarySerializer):
    class Meta(EventSummarySerializer.Meta):
        fields = (*EventSummarySerializer.Meta.fields, "data")


class ReplaySerializer(serializers.Serializer[Any]):
    since = SpanEnd()
    only_undelivered = serializers.BooleanField(default=False)
