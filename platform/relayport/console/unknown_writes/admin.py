"""Writes that were sent to another system with no clear answer, for a person to settle."""

from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can, staff_access
from relayport.console.base.columns import tenant_link, time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport.console.templatetags.console import moment, pretty_json
from relayport.console.unknown_writes.filters import WriteFilters
from relayport_tenants.base.encoding import decode
from relayport_tools.catalogue import registry
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import (
    MAX_NOTE_LENGTH,
    request_of,
    resend_until,
    settle_write,
)

sent = time_column("created_at", _("Sent"))


class SettleForm(forms.ModelForm):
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
    # The attempt that the person saw. A later one may have been carried out since they looked.
    attempt = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["attempt"] = self.instance.call_id


@admin.register(IdempotencyKey, site=site)
class UnknownWriteAdmin(ConsoleAdmin):
    title = _("Writes to settle")
    lead = _(
        "These were sent to another system, which gave no clear answer. Look there, and say what "
        "happened. A retry is sent again only while that system remembers the write's key."
    )
    empty_message = _("The outcome of every write is known.")
    needs_to_change = Can.OPERATE
    filterset_class = WriteFilters
    list_display = ["tool", tenant_link, "asked_by", sent, "retry"]
    ordering = ["-pk"]
    form = SettleForm
    readonly_fields: ClassVar[Any] = ["tool", sent, "asked_by", "key", "retry", "arguments"]
    change_form_template = "console/unknown_writes/settle.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[IdempotencyKey]:
        writes: Any = super().get_queryset(request)
        return writes.unknown().select_related("tenant")

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        try:
            return super().get_object(request, object_id, from_field)
        except Http404:
            message = _("This write has been settled, or a retry is sending it at this moment.")
            raise Http404(message) from None

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        tools = registry.all_tools()  # Once for the page, since it asks the database.
        for write in changelist.result_list:
            write.tools = tools
        return changelist

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        facts = (None, {"fields": self.readonly_fields})
        answer = (None, {"fields": list(SettleForm.declared_fields)})
        return [facts, answer] if self.has_change_permission(request) else [facts]

    @admin.display(description=_("Asked by"))
    def asked_by(self, write: IdempotencyKey) -> str:
        entry = write.pending_entry or {}
        actor = decode(entry.get("actor_json") or "{}")
        name = actor.get("name") or actor.get("id") or entry.get("token_name", "")
        return format_html("<div>{}</div>", two_lines(f"{name} ", entry.get("approval_id", "")))

    @admin.display(description=_("A retry"))
    def retry(self, write: IdempotencyKey) -> str:
        if until := resend_until(write, getattr(write, "tools", None) or registry.all_tools()):
            return format_html(str(_("Is sent again until {time}")), time=moment(until))
        return str(_("Is not sent until this is settled"))

    @admin.display(description=_("Arguments"))
    def arguments(self, write: IdempotencyKey) -> str:
        given = request_of(write)["arguments"]
        return "—" if given is None else format_html("<pre>{}</pre>", pretty_json(given))

    def record_title(self, record: IdempotencyKey) -> Any:
        return _("Settle a write")

    def update(self, request: HttpRequest, record: Any, changes: dict[str, Any]) -> HttpResponse:
        if changes.pop("attempt", None):
            raise ValidationError(
                _(
                    "This write was sent again after you opened the page. "
                    "Look at the other system again, and open this page anew."
                )
            )
        settle_write(staff_access(request).staff, record, **changes)
        messages.success(request, str(_("Settled.")))
        return HttpResponseRedirect(self.back_url(request))
