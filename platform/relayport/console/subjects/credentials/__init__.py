"""What a tenant's callers sign in with: tokens, and OAuth clients."""

from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.api import resource
from relayport.console.subject import Link, Panel, Subject
from relayport.console.subjects.credentials import api, clients, tokens

TOKENS, CLIENTS = "tenants/<slug:slug>/tokens", "tenants/<slug:slug>/clients"

subject = Subject(
    pages=[
        path("tokens/", tokens.TokenList.as_view(), name="tokens"),
        path(f"{TOKENS}/", tokens.TokenList.as_view(), name="tenant-tokens"),
        path(f"{TOKENS}/new/", tokens.Issue.as_view(), name="token-issue"),
        path(f"{TOKENS}/<int:pk>/", tokens.Edit.as_view(), name="token-edit"),
        path(f"{TOKENS}/<int:pk>/rotate/", tokens.Rotate.as_view(), name="token-rotate"),
        path(f"{TOKENS}/<int:pk>/revoke/", tokens.Revoke.as_view(), name="token-revoke"),
        path(f"{CLIENTS}/", clients.ClientList.as_view(), name="tenant-clients"),
        path(f"{CLIENTS}/new/", clients.Create.as_view(), name="client-create"),
        path(f"{CLIENTS}/<int:pk>/", clients.Edit.as_view(), name="client-edit"),
        path(f"{CLIENTS}/<int:pk>/rotate/", clients.Rotate.as_view(), name="client-rotate"),
        path(f"{CLIENTS}/<int:pk>/revoke/", clients.Revoke.as_view(), name="client-revoke"),
    ],
    api=[
        *resource("tokens", api.AllTokens, "all-token"),
        *resource(TOKENS, api.Tokens, "token"),
        *resource(CLIENTS, api.Clients, "client"),
    ],
    sidebar=[Link(_("Tokens"), "tokens", "key", order=30)],
    tenant_tabs=[
        Link(_("Tokens"), "tenant-tokens", order=10),
        Link(_("OAuth clients"), "tenant-clients", order=78),
    ],
    tenant_panels=[Panel("console/credentials/panel.html", tokens.panel, order=30)],
)
