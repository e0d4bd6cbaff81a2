from typing import Any

from django import forms
from django.db.models import Max
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.credentials.forms import TermsForm
from relayport.console.credentials.rotation import RotationForm
from relayport.console.links import page_url
from relayport.console.snippets import ConnectionDetails
from relayport_tenants.credentials.clients import (
    IssuedClient,
    create_client,
    revoke_client,
    rotate_client_secret,
    update_client,
)
from relayport_tenants.models import OAuthClient
from relayport_tools.transports.http import absolute_url


class ClientList(ListPage):
    title = _("OAuth clients")
    lead = _("A client trades its id and secret for short-lived tokens.")
    template_name = "console/credentials/clients.html"
    queryset = OAuthClient.objects.annotate(last_used_at=Max("tokens__last_used_at")).order_by(
        "-revoked_at", "-pk"
    )
    empty_message = _("No OAuth clients yet.")


class ClientPage(FormPage):
    needs = Can.MANAGE_SECRETS
    queryset = OAuthClient.objects.all()

    def get_back_url(self) -> str:
        return page_url("tenant-clients", self.tenant.slug)

    def show_client(self, issued: IssuedClient) -> HttpResponse:
        return self.show_once(
            _("New secret: %(name)s") % {"name": issued.client.name},
            {_("Client secret"): issued.secret},
            "console/credentials/client_secret.html",
            client=issued.client,
            token_url=absolute_url(self.request, reverse("relayport-oauth-token")),
            connection=ConnectionDetails.of(self.request, self.tenant),
        )


class Create(ClientPage):
    title = submit_label = _("Add an OAuth client")
    form_class = TermsForm

    def save(self, form: TermsForm) -> HttpResponse:
        return self.show_client(create_client(self.staff, self.tenant, **form.cleaned_data))


class Edit(ClientPage):
    title = _("Edit OAuth client")
    lead = _("A change ends the tokens that it holds now; it asks for new ones.")
    form_class = TermsForm

    def get_initial(self) -> dict[str, Any]:
        return self.record.terms()

    def save(self, form: TermsForm) -> HttpResponse:
        update_client(self.staff, self.record, **form.cleaned_data)
        return self.done(_("Saved."))


class Rotate(ClientPage):
    lead = _("You get a new secret. The client id stays the same.")
    form_class = RotationForm
    submit_label = _("Rotate")

    def get_title(self) -> str:
        return _("Rotate %(name)s") % {"name": self.record.name}

    def save(self, form: RotationForm) -> HttpResponse:
        overlap = form.cleaned_data["overlap"]
        return self.show_client(rotate_client_secret(self.staff, self.record, overlap))


class Revoke(ActionPage, ClientPage):
    def save(self, form: forms.Form) -> HttpResponse:
        revoke_client(self.staff, self.record)
        return self.done(_("%(name)s is revoked.") % {"name": self.record.name})
