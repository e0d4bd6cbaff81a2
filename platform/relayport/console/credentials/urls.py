"""What a tenant's callers sign in with: tokens, and OAuth clients."""

from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.credentials import api

TOKENS, CLIENTS = "tenants/<slug:slug>/tokens", "tenants/<slug:slug>/clients"

pages: list[URLPattern] = []
api_routes = [
    *resource("tokens", api.AllTokens, "all-token"),
    *resource(TOKENS, api.Tokens, "token"),
    *resource(CLIENTS, api.Clients, "client"),
]
