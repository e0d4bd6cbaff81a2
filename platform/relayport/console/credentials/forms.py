from datetime import datetime

from django import forms
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import MomentField, field_of
from relayport.console.credentials.token_states import validate_expiry
from relayport_tenants.models import DEFAULT_PAGE_CHARACTERS, Scope, Token


class TermsForm(forms.Form):
    name = field_of(Token, "name", help_text=_("Who uses it. The audit log shows this name."))
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"),
        choices=Scope.choices,
        initial=[Scope.READ],
        widget=forms.CheckboxSelectMultiple,
    )
    rate_limit_per_minute = field_of(Token, "rate_limit_per_minute")
    require_approval = field_of(Token, "require_approval")
    underscore_names = field_of(Token, "underscore_names")
    page_characters = field_of(Token, "page_characters", required=False)

    def clean_page_characters(self) -> int:
        given: int | None = self.cleaned_data["page_characters"]
        kept: int = self.initial.get("page_characters", DEFAULT_PAGE_CHARACTERS)
        return kept if given is None else given


class TokenForm(TermsForm):
    expires_at = MomentField(
        label=_("Expires"),
        required=False,
        validators=[validate_expiry],
        help_text=_("Leave it empty for a token that lasts until it is revoked."),
    )
    field_order = ["name", "scopes", "expires_at"]

    def clean_expires_at(self) -> datetime | None:
        if "expires_at" not in self.changed_data:
            # The input holds no seconds, and would round them off.
            return self.initial.get("expires_at")
        return self.cleaned_data["expires_at"]
