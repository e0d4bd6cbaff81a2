from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.credentials.forms import TokenForm
from relayport.console.credentials.rotation import RotationForm
from relayport.console.credentials.token_states import (
    TokenState,
    issued_tokens,
    live_tokens,
    tokens_in,
)
from relayport.console.links import page_url
from relayport.console.snippets import ConnectionDetails
from relayport_tenants.credentials.tokens import (
    IssuedToken,
    issue_token,
    revoke_token,
    rotate_token,
    update_token,
)
from relayport_tenants.models import Tenant

IN_PANEL = 5


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    return {"tokens": live_tokens().filter(tenant=tenant).order_by("-pk")[:IN_PANEL]}


class TokenFilters(forms.Form):
    state = forms.ChoiceField(label=_("State"), choices=[("", _("Any")), *TokenState.choices])


class TokenList(ListPage):
    title = _("Tokens")
    template_name = "console/credentials/tokens.html"
    queryset = issued_tokens().select_related("tenant").order_by("-revoked_at", "-pk")
    filter_form = TokenFilters
    search_fields = ("name__icontains", "hint__startswith")
    search_hint = _("Name, or how it starts")
    empty_message = _("No tokens yet.")

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        return rows & tokens_in(filters.get("state", ""))


class TokenPage(FormPage):
    needs = Can.MANAGE_SECRETS
    queryset = issued_tokens()

    def get_back_url(self) -> str:
        return page_url("tenant-tokens", self.tenant.slug)

    def show_token(self, issued: IssuedToken) -> HttpResponse:
        return self.show_once(
            _("New token: %(name)s") % {"name": issued.token.name},
            {_("Token"): issued.secret},
            "console/tenants/token_secret.html",
            connection=ConnectionDetails.of(self.request, self.tenant, issued.secret),
        )


class Issue(TokenPage):
    title = submit_label = _("Issue a token")
    form_class = TokenForm

    def save(self, form: TokenForm) -> HttpResponse:
        return self.show_token(issue_token(self.staff, self.tenant, **form.cleaned_data))


class Edit(TokenPage):
    title = _("Edit token")
    lead = _("Changes hold from the next call.")
    form_class = TokenForm

    def get_initial(self) -> dict[str, Any]:
        return {**self.record.terms(), "expires_at": self.record.expires_at}

    def save(self, form: TokenForm) -> HttpResponse:
        update_token(self.staff, self.record, **form.cleaned_data)
        return self.done(_("Saved."))


class Rotate(TokenPage):
    lead = _("You get a new token on the same terms.")
    form_class = RotationForm
    submit_label = _("Rotate")

    def get_title(self) -> str:
        return _("Rotate %(name)s") % {"name": self.record.name}

    def save(self, form: RotationForm) -> HttpResponse:
        return self.show_token(rotate_token(self.staff, self.record, form.cleaned_data["overlap"]))


class Revoke(ActionPage, TokenPage):
    def save(self, form: forms.Form) -> HttpResponse:
        revoke_token(self.staff, self.record)
        return self.done(_("%(name)s is revoked.") % {"name": self.record.name})
