"""An endpoint's forms. They take no request, and assume nothing of who fills them in."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import PairsField
from relayport.console.base.moments import SpanEndField
from relayport_events.models import Endpoint
from relayport_events.types import filter_choices


class EndpointForm(forms.ModelForm):
    event_types = forms.MultipleChoiceField(
        label=_("Event types"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none ticked, it gets every type."),
    )
    headers = PairsField(
        label=_("Fixed headers"), required=False, help_text=_("One on each line, as Name: value.")
    )
    remove_headers = forms.BooleanField(label=_("Remove the stored headers"), required=False)

    class Meta:
        model = Endpoint
        fields = ("url", "description", "event_types")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Saving must not widen a filter whose type is no longer declared.
        types = {*filter_choices()} - {"*"} | {*self.instance.event_types}
        self.fields["event_types"].choices = [(name, name) for name in sorted(types)]  # type: ignore[attr-defined]
        if self.instance.headers_ciphertext:
            self.fields["headers"].help_text = _(
                "One on each line, as Name: value. They replace the stored ones. "
                "Left empty, the stored ones stay, unless the URL's host changes."
            )


def use_case_values(values: dict[str, Any]) -> dict[str, Any]:
    """What an `EndpointForm` cleaned, as `create_endpoint` and `update_endpoint` take it."""
    values = dict(values)
    headers, remove = values.pop("headers", {}), values.pop("remove_headers", False)
    return values | {"headers": headers} if headers or remove else values


class ReplayForm(forms.Form):
    since = SpanEndField(
        label=_("Send every event since"),
        required=False,
        help_text=_(
            "Leave it empty to send only those that are held, have failed or wait for a retry."
        ),
    )
    only_undelivered = forms.BooleanField(label=_("Skip those that were delivered"), required=False)
