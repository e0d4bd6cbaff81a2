"""The OAuth endpoints that programs call. They use no cookie, so any web page may call them too."""

import math
import uuid
from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import parse_qsl

import orjson
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.utils.translation import gettext as _
from oauthlib import oauth2

from relayport.portal.oauth import clients, exchanging, metadata
from relayport.portal.oauth.parameters import oauth_request
from relayport_tenants.base.client_address import client_network
from relayport_tenants.base.database import on_live_connection
from relayport_tenants.base.errors import MalformedRequest
from relayport_tenants.base.rate_limits import take_permit
from relayport_tenants.credentials.client_credentials import REQUESTS_PER_MINUTE, token_response
from relayport_tools.pipeline.failures import as_tool_error
from relayport_tools.transports.http import json_response, read_body, tenant_view

View = Callable[..., HttpResponse]

CORS_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    # The wildcard does not cover Authorization.
    "Access-Control-Allow-Headers": "Authorization, Content-Type, MCP-Protocol-Version, *",
    "Access-Control-Expose-Headers": "Retry-After, WWW-Authenticate",
}


def _endpoint(method: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def endpoint(request: HttpRequest, **path: str) -> HttpResponse:
            if request.method == "OPTIONS":
                response = HttpResponse(
                    status=204, headers={"Access-Control-Allow-Methods": method}
                )
            elif request.method == method:
                response = _answer(lambda: view(request, **path))
            else:
                message = _("This route takes only {method}.").format(method=method)
                response = _refusal("invalid_request", message, 405, {"Allow": method})
            for name, value in CORS_HEADERS.items():
                response[name] = value
            return response

        return tenant_view(endpoint)

    return decorate


def _answer(view: Callable[[], HttpResponse]) -> HttpResponse:
    try:
        return view()
    except DisallowedHost:
        raise  # Django answers 400.
    except oauth2.OAuth2Error as refusal:
        return _respond(refusal.headers, refusal.json, refusal.status_code)
    except Exception as fault:
        error = as_tool_error(fault, uuid.uuid4(), deadline=math.inf)
        code = (
            "invalid_request" if isinstance(error, MalformedRequest) else "temporarily_unavailable"
        )
        return _refusal(code, error.message, error.status, error.headers)


@_endpoint("POST")
def token(request: HttpRequest) -> HttpResponse:
    form = read_body(request).decode(errors="replace")
    if dict(parse_qsl(form)).get("grant_type") in clients.GRANT_TYPES:
        return _about_grant(request, form, exchanging.exchange)
    query = request.META.get("QUERY_STRING", "")
    headers = {
        "Authorization": request.headers.get("Authorization", ""),
        "Content-Type": request.content_type or "",
    }
    address = client_network(request)
    return _respond(*on_live_connection(lambda: token_response(query, form, headers, address)))


@_endpoint("POST")
def revoke(request: HttpRequest) -> HttpResponse:
    return _about_grant(request, read_body(request).decode(errors="replace"), exchanging.revoke)


@_endpoint("POST")
def register(request: HttpRequest) -> HttpResponse:
    body, address = read_body(request), client_network(request)
    client = on_live_connection(lambda: clients.register(body, address))
    return json_response(orjson.dumps(client), 201)


@_endpoint("GET")
def resource_metadata(request: HttpRequest, path: str = "") -> HttpResponse:
    return _document(metadata.resource_metadata(request, path))


@_endpoint("GET")
def server_metadata(request: HttpRequest, path: str = "") -> HttpResponse:
    return _document(metadata.server_metadata(request, path))


def _about_grant(
    request: HttpRequest, form: str, act: Callable[[Any, str], exchanging.Answer]
) -> HttpResponse:
    authorization, issuer = request.headers.get("Authorization", ""), metadata.issuer(request)
    answer = on_live_connection(lambda: act(oauth_request(form, authorization), issuer))
    response = _respond(*answer)
    if response.status_code != 200:
        # Only refusals count by address, since all users of a hosted client share a few.
        take_permit(f"oauth-grant-refused-{client_network(request)}", REQUESTS_PER_MINUTE.value)
    return response


def _document(found: dict[str, Any] | None) -> HttpResponse:
    if found is None:
        return HttpResponseNotFound("Not found", content_type="text/plain")
    return json_response(orjson.dumps(found))


def _respond(_headers: object, body: str, status: int) -> HttpResponse:
    challenge = {"WWW-Authenticate": 'Basic realm="relayport"'} if status == 401 else {}
    return json_response(body.encode(), status, {"Pragma": "no-cache", **challenge})


def _refusal(code: str, description: str, status: int, headers: dict[str, str]) -> HttpResponse:
    body = orjson.dumps({"error": code, "error_description": description})
    return json_response(body, status, headers)
