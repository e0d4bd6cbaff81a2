from collections.abc import Callable
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.approvals.filters import ApprovalFilters
from relayport_tenants.audit.changes import change_entry
from relayport_tenants.models import Member
from relayport_tools.approvals import deciding
from relayport_tools.approvals.reading import arguments_of, outcome_of
from relayport_tools.jobs.models import Approval


class OutcomeSerializer(serializers.Serializer[Any]):
    status = serializers.CharField(help_text="The job's status.")
    message = serializers.CharField()
    result = serializers.JSONField(allow_null=True)
    error = serializers.DictField(allow_null=True)


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    id = serializers.CharField(source="public_id")
    status = serializers.CharField(help_text=", ".join(Approval.Status.values))
    asked_by = serializers.JSONField(source="job.actor", allow_null=True)
    client = serializers.CharField(source="job.token_name")
    tool = serializers.CharField(source="job.tool")
    arguments = serializers.SerializerMethodField(help_text="With secrets hidden.")
    job_id = serializers.CharField(source="job.job_id")
    outcome = serializers.SerializerMethodField()
    decided_by = serializers.CharField(
        source="decided_by.actor_id", allow_null=True, help_text="A member's actor id."
    )

    class Meta:
        model = Approval
        fields = (
            *("id", "status", "asked_by", "client", "tool", "arguments", "job_id", "outcome"),
            *("decided_by", "note", "created_at", "expires_at", "decided_at"),
        )

    def get_arguments(self, approval: Approval) -> dict[str, Any] | None:
        return arguments_of(approval)

    @extend_schema_field(OutcomeSerializer)
    def get_outcome(self, approval: Approval) -> dict[str, Any]:
        return outcome_of(approval)._asdict()


class DecisionSerializer(serializers.Serializer[Any]):
    member = serializers.CharField(
        max_length=200, trim_whitespace=False, help_text="The actor id of whoever decided."
    )
    note = serializers.CharField(max_length=deciding.MAX_NOTE_LENGTH, default="", allow_blank=True)


class Approvals(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """One tenant's held writes, newest first."""

    queryset = Approval.objects.select_related("job", "decided_by")
    filterset_class = ApprovalFilters
    serializer_class = ApprovalSerializer
    lookup_field, lookup_url_kwarg = "public_id", "id"
    lookup_value_converter = "str"
    # The key speaks for any approver, and so can make a live write happen.
    needs_to_change = Can.TRY_LIVE_WRITES

    @extend_schema(request=DecisionSerializer)
    @action(["post"], detail=True)
    def approve(self, request: Request, **kwargs: Any) -> Response:
        """Queues the write. 403 if the member may not decide; 409 if it no longer waits."""
        return self._decide(deciding.approve)

    @extend_schema(request=DecisionSerializer)
    @action(["post"], detail=True)
    def reject(self, request: Request, **kwargs: Any) -> Response:
        """403 if the member may not decide; 409 if it no longer waits."""
        return self._decide(deciding.reject)

    def _decide(self, decide: Callable[[Approval, Member, str], None]) -> Response:
        approval, given = self.get_object(), self.body(DecisionSerializer)
        member = self.tenant.members.filter(actor_id=given["member"]).first()
        if member is None:
            raise ValidationError({"member": _("This tenant has no member with that actor id.")})
        # The decision is logged under the member. This entry says whose word that rests on.
        relayed = change_entry(self.staff, "approval.relay", tenant=self.tenant)
        relayed.approval_id = approval.public_id
        try:
            with transaction.atomic():
                relayed.save()
                decide(approval, member, given["note"])
        except ValidationError as refusal:
            if getattr(refusal, "code", None) == "forbidden":
                raise PermissionDenied(refusal.message) from refusal
            raise
        return self.retrieve(self.request)
