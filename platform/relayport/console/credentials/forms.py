from django import forms
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import MomentField, field_of
from relayport.console.credentials.token_states import validate_expiry
from relayport_tenants.models import Scope, Token


class TermsForm(forms.ModelForm):
    name = field_of(Token, "name", help_text=_("Who uses it. The audit log shows this name."))
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"),
        choices=Scope.choices,
        initial=[Scope.READ],
        widget=forms.CheckboxSelectMultiple,
    )
    page_characters = field_of(Token, "page_characters", required=False)

    def clean_page_characters(self) -> int:
        given: int | None = self.cleaned_data["page_characters"]
        return self.instance.page_characters if given is None else given


class TokenForm(TermsForm):
    expires_at = MomentField(
        label=_("Expires"),
        required=False,
        validators=[validate_expiry],
        help_text=_("Leave it empty for a token that lasts until it is revoked."),
    )
