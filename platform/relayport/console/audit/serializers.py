from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from relayport.console.audit.reading import read_cursor
from relayport.console.events.serializers import EventSummarySerializer
from relayport_tenants.audit.erasure import MAX_DAYS
from relayport_tenants.audit.models import (
    MAX_SEARCHABLE_LENGTH,
    AuditEntry,
    Chain,
)
from relayport_tenants.audit.search import Position
from relayport_tools.jobs.models import Job


class PageQuery(serializers.Serializer[Any]):
    cursor = serializers.CharField(required=False)

    def validate_cursor(self, text: str) -> Position:
        return read_cursor(text)


class FormatQuery(serializers.Serializer[Any]):
    format = serializers.ChoiceField(["jsonl", "csv"], default="jsonl")


class ApprovalQuery(serializers.Serializer[Any]):
    id = serializers.CharField(max_length=MAX_SEARCHABLE_LENGTH, trim_whitespace=False)


class EntrySerializer(serializers.ModelSerializer[AuditEntry]):
    tenant = serializers.CharField(source="tenant_slug")
    actor = serializers.JSONField(allow_null=True)
    arguments = serializers.JSONField(allow_null=True)
    result = serializers.JSONField(allow_null=True)
    final_outcome = serializers.CharField(
        help_text="How a write ended, once its job has run or staff have settled it."
    )
    erased = serializers.SerializerMethodField()

    class Meta:
        model = AuditEntry
        fields = (
            *("id", "at", "tenant", "kind", "tool", "access", "outcome", "actor", "actor_id"),
            *("approval_id", "record_id", "idempotency_key", "call_id", "transport", "token_id"),
            *("token_name", "duration_ms", "occurrences", "arguments", "result", "erased"),
            *("sequence", "sealed_at", "reuses_approval", "final_outcome"),
        )

    @extend_schema_field(bool)
    def get_erased(self, entry: AuditEntry) -> bool:
        return entry.erased_by is not None


class StoryJobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        fields = ("job_id", "call_id", "tool", "status", "progress", "error_code", "finished_at")


class StoryDecisionSerializer(serializers.Serializer[Any]):
    status = serializers.CharField()
    by = serializers.CharField(help_text="The name of whoever decided.")
    actor_id = serializers.CharField()
    at = serializers.DateTimeField()
    note = serializers.CharField()
    own_request = serializers.BooleanField()


class StorySerializer(serializers.Serializer[Any]):
    writes = serializers.IntegerField(help_text="Writes carried out. There should be one.")
    replays = serializers.IntegerField()
    truncated = serializers.BooleanField()
    decision = StoryDecisionSerializer(allow_null=True, help_text="Only a held write has one.")
    entries = EntrySerializer(many=True)
    jobs = StoryJobSerializer(many=True)
    events = EventSummarySerializer(many=True)


class SealSerializer(serializers.ModelSerializer[Chain]):
    tenant = serializers.CharField(source="tenant_slug", help_text="Empty for the staff chain.")
    state = serializers.ChoiceField(Chain.State.values)

    class Meta:
        model = Chain
        fields = (
            *("id", "tenant", "state", "fault", "length", "expired_through", "head", "key"),
            *("signature", "signed_at", "checked_at", "check_due_at"),
        )


class EraseSerializer(serializers.Serializer[Any]):
    actor_id = serializers.CharField(max_length=MAX_SEARCHABLE_LENGTH)
    reference = serializers.CharField(max_length=200, default="", allow_blank=True)


class ExpireSerializer(serializers.Serializer[Any]):
    older_than_days = serializers.IntegerField(min_value=0, max_value=MAX_DAYS)


class RemovedSerializer(serializers.Serializer[Any]):
    entries = serializers.IntegerField()
    fault = serializers.CharField(help_text="Empty unless the chain is broken.")


class ErasedSerializer(RemovedSerializer):
    stays = serializers.ListField(
        child=serializers.CharField(), help_text="What no erasure removes, in sentences."
    )
    other_chains = SealSerializer(many=True, help_text="Those in your sight that hold the id too.")
