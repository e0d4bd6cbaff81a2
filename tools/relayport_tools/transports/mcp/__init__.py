"""MCP over Streamable HTTP: stateless, with JSON replies."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from relayport_tenants.base import errors
from relayport_tenants.base.encoding import encode
from relayport_tenants.models import Tenant
from relayport_tools import contract
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.calls import CALL_SECONDS, CallRequest, Grant
from relayport_tools.pipeline import call_tool
from relayport_tools.pipeline.admission import answer_request
from relayport_tools.transports.challenges import points_to_sign_in
from relayport_tools.transports.http import (
    FOREIGN_ORIGIN,
    bearer_token,
    is_foreign_origin,
    json_response,
    read_body,
    tenant_view,
)
from relayport_tools.transports.mcp import methods, protocol
from relayport_tools.transports.mcp.protocol import STATELESS, ProtocolError, RpcRequest

TRANSPORT = "mcp"
MAX_BATCH = 100

_HTTP_ERRORS = (errors.Unauthorized, errors.Forbidden, errors.RateLimited)


class Answer(NamedTuple):
    """The `result` or `error` member of a response, or neither, and how HTTP carries it."""

    member: dict[str, Any] | None
    status: int = 200
    headers: Mapping[str, str] | None = None


@tenant_view
@points_to_sign_in
def endpoint(request: HttpRequest, tenant: str) -> HttpResponse:
    if is_foreign_origin(request):
        return _respond(None, _as_error(errors.Forbidden(FOREIGN_ORIGIN)))
    if request.method != "POST":
        error = {"code": protocol.SERVER_ERROR, "message": _("This endpoint takes only POST.")}
        return _respond(None, Answer({"error": error}, 405, {"Allow": "POST"}))
    try:
        message = json_input.parse(read_body(request))
    except errors.MalformedRequest as fault:
        data = {"code": fault.code}
        problem = ProtocolError(protocol.PARSE_ERROR, fault.message, status=fault.status, data=data)
        return _respond(None, _after_authentication(request, tenant, problem))
    if isinstance(message, list):
        return _answer_batch(request, tenant, message)
    return _respond(message, _answer(request, tenant, message))


def _answer(http: HttpRequest, tenant: str, message: Any) -> Answer:
    try:
        request = protocol.read_request(http, message)
        if request is None:
            return _after_authentication(http, tenant, None)
        if request.method == "tools/call":
            return _call_tool(http, tenant, request)
        return _call_method(http, tenant, request)
    except ProtocolError as problem:
        return _after_authentication(http, tenant, problem)


def _call_tool(http: HttpRequest, tenant: str, request: RpcRequest) -> Answer:
    name, meta = request.params.get("name"), request.meta
    if not isinstance(name, str):
        raise ProtocolError(protocol.INVALID_PARAMS, _("name must be text."), status=200)
    reply = call_tool(
        CallRequest(
            tenant,
            bearer_token(http),
            TRANSPORT,
            name,
            request.params.get("arguments"),
            meta.get(contract.MCP_ACTOR),
            meta.get(contract.MCP_APPROVAL_ID),
            meta.get(contract.MCP_IDEMPOTENCY_KEY),
            traceparent=meta.get("traceparent") or http.META.get("HTTP_TRACEPARENT"),
        )
    )
    error = reply.error
    if error and _is_protocol_error(error, request.version):
        return _as_error(error)
    result = {
        "content": [{"type": "text", "text": error.message if error else reply.body.decode()}],
        "structuredContent": orjson.Fragment(reply.body),
        "isError": bool(error),
    }
    return Answer({"result": _finished(result, request)})


def _is_protocol_error(error: errors.ToolError, version: str) -> bool:
    if isinstance(error, errors.SchemaViolation):
        # Later revisions want it as a result, which the AI reads and can correct.
        return version < protocol.NEWEST_WITH_HANDSHAKE
    return isinstance(error, (*_HTTP_ERRORS, errors.UnknownTool))


def _call_method(http: HttpRequest, tenant: str, request: RpcRequest) -> Answer:
    method = methods.method_for(request)

    def answer(tenant: Tenant, grant: Grant) -> Any:
        result = method(methods.MethodContext(http, request, tenant, grant))
        cacheable = result | methods.NOT_CACHED if request.version == STATELESS else result
        return _finished(cacheable, request)

    reply = answer_request(CallRequest(tenant, bearer_token(http), TRANSPORT), answer)
    return (
        _as_error(reply.error) if reply.error else Answer({"result": orjson.Fragment(reply.body)})
    )


def _after_authentication(http: HttpRequest, tenant: str, problem: ProtocolError | None) -> Answer:
    """Authenticate first, so that a caller with a bad token learns nothing else.

    A valid caller gets `problem`, or an empty 202 if there is none.
    """
    reply = answer_request(CallRequest(tenant, bearer_token(http), TRANSPORT), lambda *caller: None)
    if reply.error:
        return _as_error(reply.error)._replace(status=reply.error.status)
    return Answer({"error": problem.error}, problem.status) if problem else Answer(None, 202)


def _finished(result: dict[str, Any], request: RpcRequest) -> dict[str, Any]:
    if request.version != STATELESS:
        return result
    meta = {protocol.META_SERVER_INFO: methods.server_info()}
    return result | {"resultType": "complete", "_meta": meta}


def _as_error(error: errors.ToolError) -> Answer:
    if isinstance(error, errors.InvalidArguments | errors.UnknownTool):
        code = protocol.INVALID_PARAMS
    else:
        code = protocol.INTERNAL_ERROR if error.status >= 500 else protocol.SERVER_ERROR
    member = {"error": {"code": code, "message": error.message, "data": {"code": error.code}}}
    return Answer(member, error.status if isinstance(error, _HTTP_ERRORS) else 200, error.headers)


def _answer_batch(http: HttpRequest, tenant: str, messages: list[Any]) -> HttpResponse:
    refusal = ""
    if protocol.stated_version(http) not in ("", protocol.WITH_BATCHES):
        refusal = _("This protocol version has no batches.")
    elif not 0 < len(messages) <= MAX_BATCH:
        refusal = _("A batch holds 1 to %(limit)d messages.") % {"limit": MAX_BATCH}
    if refusal:
        problem = ProtocolError(protocol.INVALID_REQUEST, refusal)
        return _respond(None, _after_authentication(http, tenant, problem))

    give_up_at = time.monotonic() + CALL_SECONDS.value
    responses: list[dict[str, Any]] = []
    for message in messages:
        if time.monotonic() > give_up_at:
            answer = _as_error(errors.RateLimited(_("The batch ran out of time before this.")))
        else:
            answer = _answer(http, tenant, message)
        if answer.status == errors.Unauthorized.status and not responses:
            return _respond(None, answer)
        if answer.member:
            responses.append(_response(message, answer))
    return json_response(encode(responses)) if responses else _accepted()


def _response(message: Any, answer: Answer) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": protocol.id_of(message), **(answer.member or {})}


def _respond(message: Any, answer: Answer) -> HttpResponse:
    if answer.member is None:
        return _accepted()
    return json_response(encode(_response(message, answer)), answer.status, answer.headers)


def _accepted() -> HttpResponse:
    response = HttpResponse(status=202)
    del response["Content-Type"]
    return response
