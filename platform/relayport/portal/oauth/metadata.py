"""What a client discovers from a 401. Nothing here reads the database, so no tenant is revealed."""

import re
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest
from django.urls import reverse
from oauthlib import oauth2

from relayport.portal.oauth.clients import AUTH_METHODS, GRANT_TYPES
from relayport_tenants.base.conf import Setting
from relayport_tenants.models import Scope
from relayport_tools.transports.http import absolute_url

SCOPES = [Scope.READ.value, Scope.WRITE.value]
# A client that is offered metadata documents does not go on to register if we cannot fetch its own.
OFFER_DOCUMENTS: Setting[bool] = Setting("RELAYPORT_OAUTH_OFFER_METADATA_DOCUMENTS", True)

_MCP_PATH = re.compile(r"/t/([a-z0-9_-]{1,63})/mcp/?")


class InvalidTarget(oauth2.OAuth2Error):
    error = "invalid_target"


def issuer(request: HttpRequest) -> str:
    """Where Relayport is mounted, with no slash at the end."""
    return _url(request, "authorize").removesuffix("/oauth/authorize")


def slug_in(resource: str | None, issuer: str) -> str | None:
    """The tenant that an MCP URL of ours names, whether or not it exists."""
    start, rest = (resource or "")[: len(issuer)], (resource or "")[len(issuer) :]
    match = _MCP_PATH.fullmatch(rest)
    return match[1] if match and start.lower() == issuer.lower() else None


def resource_metadata(request: HttpRequest, path: str) -> dict[str, Any] | None:
    """RFC 9728, for the MCP endpoint at this path of our origin."""
    server = issuer(request)
    resource = server.removesuffix(urlsplit(server).path) + path
    if not slug_in(resource, server):
        return None
    return {
        "resource": resource,
        "authorization_servers": [server],
        "scopes_supported": SCOPES,
        "bearer_methods_supported": ["header"],
    }


def server_metadata(request: HttpRequest, path: str) -> dict[str, Any] | None:
    """RFC 8414, for the issuer at this path of our origin."""
    server = issuer(request)
    if path.rstrip("/") != urlsplit(server).path:
        return None
    return {
        "issuer": server,
        "authorization_endpoint": _url(request, "authorize"),
        "token_endpoint": _url(request, "token"),
        "registration_endpoint": _url(request, "register"),
        "revocation_endpoint": _url(request, "revoke"),
        "scopes_supported": SCOPES,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": [*GRANT_TYPES, "client_credentials"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "code_challenge_methods_supported": ["S256"],
        "client_id_metadata_document_supported": OFFER_DOCUMENTS.value,
        "authorization_response_iss_parameter_supported": True,
    }


def _url(request: HttpRequest, endpoint: str) -> str:
    return absolute_url(request, reverse(f"relayport-oauth-{endpoint}"))
