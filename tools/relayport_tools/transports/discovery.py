"""The manifest and tool list that a caller sees, on either transport."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from relayport_tenants.models import OAuthClient, Scope, Tenant
from relayport_tools.approvals.answers import HELD_SCHEMA
from relayport_tools.authoring.calls import Grant
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.schemas import Schema
from relayport_tools.catalogue.availability import enabled_tools
from relayport_tools.catalogue.manifest import build_manifest
from relayport_tools.pipeline.permissions import require_scope
from relayport_tools.transports.http import absolute_url

_SUMMARY_SCHEMA: Schema = {
    "description": "The write was made, but its full result cannot be given.",
    "type": "object",
    "properties": {
        "ok": {"type": "boolean"},
        "id": {"type": "string"},
        "message": {"type": "string"},
        "truncated": {"const": True},
    },
    "required": ["ok", "id", "message", "truncated"],
}


def listed_tools(tenant: Tenant, grant: Grant) -> list[Tool]:
    require_scope(grant, Scope.READ.value, Scope.WRITE.value)
    return enabled_tools(tenant, with_jobs=grant.asks_for_approval)


def manifest_for(request: HttpRequest, tenant: Tenant, grant: Grant) -> dict[str, Any]:
    clients = OAuthClient.objects.filter(tenant=tenant, revoked_at=None)
    granted = list(clients.values_list("scopes", flat=True))
    # Without a client, they are only a suggestion for the first one.
    scopes = set().union(*granted) if granted else {Scope.READ.value, Scope.WRITE.value}
    auth = {
        "type": "oauth2" if granted else "bearer",
        "token_url": absolute_url(request, reverse("relayport-oauth-token")),
        "scopes": [scope for scope in Scope.values if scope in scopes],
    }
    return build_manifest(listed_tools(tenant, grant), auth)


def success_schemas(tool: Tool, *, may_be_held: bool = False) -> list[Schema]:
    """Every shape that a successful call can return."""
    declared = tool.output_schema or {"type": "object"}
    if may_be_held and tool.is_write and not tool.follows_jobs:
        return [declared, _SUMMARY_SCHEMA, HELD_SCHEMA]
    return [declared, _SUMMARY_SCHEMA] if tool.is_write else [declared]
