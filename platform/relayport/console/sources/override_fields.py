"""The overrides, as a source's and a tool's forms both have them."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import WordsField
from relayport_tools.sources.importing.inferences import paging_text
from relayport_tools.sources.importing.override_checks import MAX_EXPRESSION
from relayport_tools.sources.operations import DEFAULT_RESEND_SECONDS, DocumentError
from relayport_tools.sources.reading.parsing import parse_yaml

_CODE = forms.TextInput({"class": "mono", "spellcheck": "false"})


class PagingField(forms.CharField):
    """Typed as in a choices file."""

    def prepare_value(self, value: Any) -> Any:
        return paging_text(value or "")

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        if ":" in text and not text.startswith("{"):
            text = f"{{{text}}}"
        try:
            return parse_yaml(text, unique_keys=True) if text else ""
        except DocumentError as error:
            raise ValidationError(error.message) from None


def prefix_field(help_text: Any = "") -> forms.CharField:
    return forms.CharField(
        label=_("Prefix"),
        required=False,
        help_text=help_text
        or _("Goes into the names of new tools: with stripe, finance.stripe_refund."),
    )


class OverridesForm(forms.ModelForm):
    prefix = prefix_field()  # type: ignore[assignment]
    paging = PagingField(
        label=_("Paging"),
        required=False,
        max_length=MAX_EXPRESSION,
        widget=_CODE,
        help_text=_("Either none, or such as {style: page, start: page, size: per_page}."),
    )
    fails_when = forms.CharField(
        label=_("Fails when"),
        required=False,
        widget=_CODE,
        help_text=_("A JMESPath expression that is true for a reply that reports a failure."),
    )
    record_id = forms.CharField(
        label=_("Record id"),
        required=False,
        widget=_CODE,
        help_text=_("The field of a write's reply that holds the id, such as data.number."),
    )
    sensitive = WordsField(
        label=_("Sensitive fields"),
        required=False,
        help_text=_("Names to keep out of logs, with commas between them."),
    )
    not_sensitive = WordsField(
        label=_("Fields that are not sensitive"),
        required=False,
        help_text=_("Names that only sound like secrets."),
    )
    resend_seconds = forms.IntegerField(
        label=_("Seconds to resend in"),
        required=False,
        widget=forms.NumberInput({"placeholder": DEFAULT_RESEND_SECONDS}),
        help_text=_("How long the upstream remembers an idempotency key. 0 never resends."),
    )
