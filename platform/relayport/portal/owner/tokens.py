from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import field_of
from relayport.console.credentials.filters import TokenFilters
from relayport.console.credentials.forms import TokenForm
from relayport.console.credentials.rotation import RotationForm
from relayport.console.credentials.views import token_label
from relayport.portal.owner.issuing import issue_as_owner
from relayport.portal.owner.pages import OwnerFormPage, OwnerList, OwnerPage
from relayport_tenants.credentials import tokens
from relayport_tenants.models import Scope, Token


class OwnersTokenForm(TokenForm):
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"),
        choices=[(scope.value, scope.label) for scope in (Scope.READ, Scope.WRITE)],
        widget=forms.CheckboxSelectMultiple,
    )
    hold_writes = field_of(Token, "hold_writes")
    page_characters = None

    class Meta:
        model = Token
        fields = ("name", "scopes", "hold_writes", "expires_at", "underscore_names")


class OfTokens(OwnerPage):
    section = "tokens"
    queryset = Token.objects.filter(client=None, member=None).order_by("-revoked_at", "-pk")


class Tokens(OfTokens, OwnerList):
    template_name = "portal/owner/tokens.html"
    lead = _("For programs. People connect by signing in, and need no token.")
    filterset_class = TokenFilters
    offered_filters = ("q", "state")


class Issue(OfTokens, OwnerFormPage):
    title = submit_label = _("Issue a token")
    lead = _("It shares its rate limit with the token or client that has your lowest.")
    form_class = OwnersTokenForm

    def get_initial(self) -> dict[str, Any]:
        return {"scopes": [Scope.READ], "hold_writes": True}

    def save(self, form: OwnersTokenForm) -> HttpResponse:
        issued = issue_as_owner(self.by, self.tenant, **form.cleaned_data)
        return self.show_secret(_("Token"), issued.secret)


class Rotate(OfTokens, OwnerFormPage):
    lead = _("You get a new token on the same terms.")
    submit_label = _("Rotate")
    form_class = RotationForm

    def get_title(self) -> str:
        return _("Rotate %(name)s") % {"name": token_label(self.record)}

    def save(self, form: RotationForm) -> HttpResponse:
        issued = tokens.rotate_token(self.by, self.record, form.cleaned_data["overlap"])
        return self.show_secret(_("Token"), issued.secret)


class Revoke(OfTokens, OwnerFormPage):
    submit_label = _("Revoke")
    dangerous = True

    def get_title(self) -> str:
        return _("Revoke %(name)s? It stops working at once.") % {"name": token_label(self.record)}

    def save(self, form: forms.Form) -> HttpResponse:
        tokens.revoke_token(self.by, self.record)
        return self.done(_("%(name)s is revoked.") % {"name": token_label(self.record)})
