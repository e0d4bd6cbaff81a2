"""What can be done to one token or client, and the pages that show a new secret."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport.console.base.views import show_once
from relayport.console.credentials.rotation import RotationForm
from relayport.console.links import admin_url
from relayport.console.snippets import ConnectionDetails
from relayport_tenants.credentials import clients, tokens
from relayport_tenants.models import OAuthClient, Token
from relayport_tools.transports.http import absolute_url


def token_label(token: Token) -> str:
    """Two tokens may have one name."""
    return f"{token.name} ({token.hint}…)"


def client_label(client: OAuthClient) -> str:
    return f"{client.name} ({client.client_id})"


def show_token(request: HttpRequest, issued: tokens.IssuedToken, done_url: str) -> HttpResponse:
    return show_once(
        request,
        _("New token: %(name)s") % {"name": issued.token.name},
        {_("Token"): issued.secret},
        done_url,
        "console/tenants/token_secret.html",
        connection=ConnectionDetails.of(request, issued.token.tenant, issued.secret),
    )


def show_client(request: HttpRequest, issued: clients.IssuedClient, done_url: str) -> HttpResponse:
    return show_once(
        request,
        _("New secret: %(name)s") % {"name": issued.client.name},
        {_("Client secret"): issued.secret},
        done_url,
        "console/credentials/client_secret.html",
        client=issued.client,
        token_url=absolute_url(request, reverse("relayport-oauth-token")),
        connection=ConnectionDetails.of(request, issued.client.tenant),
    )


class CredentialPage(RecordPage):
    needs = Can.MANAGE_SECRETS
    in_rows = True

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        return record.is_live

    def get_back_url(self) -> str:
        return admin_url(type(self.record), tenant=self.record.tenant.slug)


class Rotate(CredentialPage):
    label = submit_label = _("Rotate")
    form_class = RotationForm

    def get_title(self) -> str:
        return _("Rotate %(name)s") % {"name": self.model_admin.record_title(self.record)}


class RotateToken(Rotate):
    lead = _("You get a new token on the same terms.")

    @classmethod
    def is_offered(cls, record: Token) -> bool:
        return record.is_live and not record.rotated_at

    def save(self, form: RotationForm) -> HttpResponse:
        issued = tokens.rotate_token(self.staff, self.record, form.cleaned_data["overlap"])
        return show_token(self.request, issued, self.back_url)


class RotateClient(Rotate):
    lead = _("You get a new secret. The client id stays the same.")

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        form.fields["overlap"].help_text = (
            _("The secret from before the last rotation still works. Rotating again ends it now.")
            if self.record.is_in_overlap
            else _("If it has leaked, the client's access tokens end too.")
        )
        return form

    def save(self, form: RotationForm) -> HttpResponse:
        issued = clients.rotate_client_secret(self.staff, self.record, form.cleaned_data["overlap"])
        return show_client(self.request, issued, self.back_url)


class RevokeToken(ActionPage, CredentialPage):
    label = _("Revoke")

    @classmethod
    def question_for(cls, record: Token) -> str:
        return _("Revoke %(name)s? It stops working at once.") % {"name": token_label(record)}

    def save(self, form: forms.Form) -> HttpResponse:
        tokens.revoke_token(self.staff, self.record)
        return self.done(_("%(name)s is revoked.") % {"name": token_label(self.record)})


class RevokeClient(ActionPage, CredentialPage):
    label = _("Revoke")

    @classmethod
    def question_for(cls, record: OAuthClient) -> str:
        question = _("Revoke %(name)s? Its tokens stop working at once.")
        return question % {"name": client_label(record)}

    def save(self, form: forms.Form) -> HttpResponse:
        clients.revoke_client(self.staff, self.record)
        return self.done(_("%(name)s is revoked.") % {"name": client_label(self.record)})
