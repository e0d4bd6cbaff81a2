"""Writes that were sent to another system with no clear answer, for a person to settle."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.base.form_views import FormPage
from relayport.console.base.lists import ListPage
from relayport.console.links import page_url
from relayport_tenants.base.encoding import decode
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write

MAX_NOTE_LENGTH = 500
WRITES = IdempotencyKey.objects.unknown().select_related("tenant").order_by("-pk")


def request_of(write: IdempotencyKey) -> dict[str, Any]:
    """Who asked for what, as the audit log has it: without sensitive arguments."""
    entry = write.pending_entry or {}
    return {
        "actor": decode(entry.get("actor_json") or "null"),
        "arguments": decode(entry.get("arguments_json") or "null"),
        "approval_id": entry.get("approval_id", ""),
        "token_name": entry.get("token_name", ""),
    }


class WriteList(ListPage):
    title = _("Writes to settle")
    lead = _(
        "These were sent to another system, which gave no clear answer. They are never sent again "
        "until a person has looked there and said what happened."
    )
    template_name = "console/unknown_writes/list.html"
    queryset = WRITES
    empty_message = _("The outcome of every write is known.")

    def get_rows(self, filters: dict[str, Any]) -> dict[str, Any]:
        page = super().get_rows(filters)
        return page | {"rows": [{"write": row, **request_of(row)} for row in page["rows"]]}


class SettleForm(forms.Form):
    carried_out = forms.TypedChoiceField(
        label=_("What does the other system show?"),
        choices=[
            ("yes", _("It was carried out. A retry will get a success, and change nothing.")),
            ("no", _("It was not carried out. A retry will send it again.")),
        ],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
    )
    record_id = forms.CharField(
        label=_("Record id"),
        required=False,
        max_length=MAX_IDENTIFIER_LENGTH,
        help_text=_("What it made or changed there, if you know."),
    )
    note = forms.CharField(
        label=_("Note"),
        required=False,
        max_length=MAX_NOTE_LENGTH,
        help_text=_("If it was carried out, the caller gets this as the message."),
    )


class Settle(FormPage):
    title = _("Settle a write")
    template_name = "console/unknown_writes/settle.html"
    queryset = WRITES
    form_class = SettleForm
    submit_label = _("Settle")
    needs_to_change = Can.OPERATE

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(write=self.record, **request_of(self.record), **kwargs)

    def get_back_url(self) -> str:
        return page_url("unknown-writes")

    def save(self, form: SettleForm) -> HttpResponse:
        settle_write(self.staff, self.record, **form.cleaned_data)
        return self.done(_("Settled."))


class UnknownWriteSerializer(serializers.ModelSerializer[IdempotencyKey]):
    tenant = serializers.CharField(source="tenant.slug")
    request = serializers.SerializerMethodField()

    class Meta:
        model = IdempotencyKey
        fields = ("id", "tenant", "tool", "key", "call_id", "created_at", "request")

    def get_request(self, write: IdempotencyKey) -> dict[str, Any]:
        return request_of(write)


class SettlementSerializer(serializers.Serializer[Any]):
    carried_out = serializers.BooleanField()
    record_id = serializers.CharField(
        default="", allow_blank=True, max_length=MAX_IDENTIFIER_LENGTH
    )
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_NOTE_LENGTH)


class UnknownWrites(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Writes that were sent to another system, which gave no clear answer."""

    queryset = WRITES
    serializer_class = UnknownWriteSerializer
    needs_to_change = Can.OPERATE

    @extend_schema(request=SettlementSerializer, responses={204: None})
    @action(["post"], detail=True)
    def settle(self, request: Request, **kwargs: Any) -> Response:
        """If it was carried out, a retry gets a success; if not, a retry sends it again."""
        settle_write(self.staff, self.get_object(), **self.body(SettlementSerializer))
        return Response(status=204)
