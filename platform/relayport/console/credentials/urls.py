"""What a tenant's callers sign in with: tokens, and OAuth clients."""

from django.urls import path

from relayport.console.api import resource
from relayport.console.credentials import api, clients, tokens

TOKENS, CLIENTS = "tenants/<slug:slug>/tokens", "tenants/<slug:slug>/clients"

pages = [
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
]

api_routes = [
    *resource("tokens", api.AllTokens, "all-token"),
    *resource(TOKENS, api.Tokens, "token"),
    *resource(CLIENTS, api.Clients, "client"),
]
