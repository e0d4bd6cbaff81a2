"""REST compatible mode, and the route by which a vendor's other systems hand in events."""

import base64
from collections.abc import Callable
from functools import wraps
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from ninja import NinjaAPI

from relayport_events.outbox import emit
from relayport_tenants.base.errors import (
    Forbidden,
    MalformedRequest,
    NotFound,
    SchemaViolation,
    ToolError,
)
from relayport_tenants.models import Scope, Tenant
from relayport_tools import contract
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.calls import CallRequest, Grant, Reply
from relayport_tools.pipeline import call_tool
from relayport_tools.pipeline.admission import answer_request
from relayport_tools.pipeline.failures import failure
from relayport_tools.pipeline.permissions import require_scope
from relayport_tools.transports.discovery import listed_tools, manifest_for
from relayport_tools.transports.http import (
    FOREIGN_ORIGIN,
    absolute_url,
    bearer_token,
    is_foreign_origin,
    json_response,
    read_body,
    tenant_view,
)
from relayport_tools.transports.openapi import openapi_document

TRANSPORT = "rest"

# Each tenant has an OpenAPI document of its own instead of ninja's.
api = NinjaAPI(urls_namespace="relayport-rest", openapi_url=None, docs_url=None)


def _route(method: str, path: str) -> Callable[[Callable[..., HttpResponse]], None]:
    def register(operation: Callable[..., HttpResponse]) -> None:
        for ending in ("", "/"):
            api.api_operation([method], f"/{{tenant}}/{path}{ending}")(operation)

    return register


@_route("POST", "tools/{name}")
def call(request: HttpRequest, tenant: str, name: str) -> HttpResponse:
    call = CallRequest(tenant, bearer_token(request), TRANSPORT, name)
    call.traceparent = request.META.get("HTTP_TRACEPARENT")
    try:
        call.approval_id = _header(request, contract.REST_APPROVAL_ID)
        call.idempotency_key = _header(request, contract.REST_IDEMPOTENCY_KEY)
        call.actor = _actor(request)
        body = _json_object(request)
        if body and "arguments" not in body:
            raise MalformedRequest(_('The body must be {"arguments": {...}}.'))
        call.arguments = body.get("arguments")
    except ToolError as fault:
        call.fault = fault
    return _respond(call_tool(call))


@_route("GET", "manifest")
def manifest(request: HttpRequest, tenant: str) -> HttpResponse:
    return _answer(request, tenant, lambda *caller: manifest_for(request, *caller))


@_route("GET", "openapi.json")
def openapi(request: HttpRequest, tenant: str) -> HttpResponse:
    def describe(tenant: Tenant, grant: Grant) -> dict[str, Any]:
        base = absolute_url(request, request.path.rstrip("/").removesuffix("/openapi.json"))
        tools = listed_tools(tenant, grant)
        return openapi_document(base, tools, tenant.language, may_be_held=grant.asks_for_approval)

    return _answer(request, tenant, describe)


@_route("POST", "events")
def events(request: HttpRequest, tenant: str) -> HttpResponse:
    call_request = CallRequest(tenant, bearer_token(request), TRANSPORT)
    try:
        event = _json_object(request)
    except ToolError as fault:
        call_request.fault = fault

    def accept_event(tenant: Tenant, grant: Grant) -> dict[str, str]:
        require_scope(grant, Scope.EVENTS.value)
        if not isinstance(event.get("type"), str) or "data" not in event:
            raise SchemaViolation(_("An event needs a type, as text, and data."))
        given_id = event.get("id")
        event_id = str(given_id) if type(given_id) is int else given_id
        return {"id": emit(tenant, event["type"], event["data"], id=event_id)}

    return _respond(answer_request(call_request, accept_event), status=202)


def _answer(
    request: HttpRequest, tenant: str, answer: Callable[[Tenant, Grant], Any]
) -> HttpResponse:
    return _respond(answer_request(CallRequest(tenant, bearer_token(request), TRANSPORT), answer))


def _respond(reply: Reply, status: int = 200) -> HttpResponse:
    headers = {"Idempotent-Replayed": "true"} if reply.replayed else {}
    if reply.error:
        status, headers = reply.error.status, headers | reply.error.headers
    return json_response(reply.body, status, headers)


def _json_object(request: HttpRequest) -> dict[str, Any]:
    body = json_input.parse(read_body(request) or b"{}")
    if not isinstance(body, dict):
        raise MalformedRequest(_("The body must be a JSON object."))
    return body


def _header(request: HttpRequest, name: str) -> str | None:
    """Decode a header as UTF-8, so that an idempotency key is the same on both transports."""
    value = request.META.get(f"HTTP_{name.upper().replace('-', '_')}")
    try:
        return value and value.encode("latin-1").decode()
    except UnicodeError:
        raise MalformedRequest(format_lazy(_("{header} is not UTF-8."), header=name)) from None


def _actor(request: HttpRequest) -> Any:
    encoded = _header(request, contract.REST_ACTOR)
    try:
        return orjson.loads(base64.urlsafe_b64decode(encoded + "==")) if encoded else None
    except ValueError:
        raise MalformedRequest(
            format_lazy(_("{header} is not base64url JSON."), header=contract.REST_ACTOR)
        ) from None


@tenant_view
def no_such_route(request: HttpRequest, **path: str) -> HttpResponse:
    return _respond(failure(NotFound(_("There is no such route."))))


def _guarded(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, **path: str) -> HttpResponse:
        if is_foreign_origin(request):
            return _respond(failure(Forbidden(FOREIGN_ORIGIN)))
        response = view(request, **path)
        if response.status_code != 405:
            return response
        allowed = response["Allow"]
        error = MalformedRequest(format_lazy(_("This route takes only {method}."), method=allowed))
        return json_response(failure(error).body, 405, {"Allow": allowed})

    return tenant_view(guarded)


def url_patterns() -> list[URLPattern]:
    patterns = [
        each for each in api.urls[0] if isinstance(each, URLPattern) and each.name != "api-root"
    ]
    return [URLPattern(each.pattern, _guarded(each.callback)) for each in patterns]
