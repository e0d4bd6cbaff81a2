"""JSON-RPC, and what differs between the five revisions of MCP that one URL serves."""

import base64
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

WITH_BATCHES = "2025-03-26"
NEWEST_WITH_HANDSHAKE = "2025-11-25"
HANDSHAKE_VERSIONS = (NEWEST_WITH_HANDSHAKE, "2025-06-18", WITH_BATCHES, "2024-11-05")
STATELESS = "2026-07-28"
VERSIONS = (STATELESS, *HANDSHAKE_VERSIONS)

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
SERVER_ERROR = -32000
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

META_VERSION = "io.modelcontextprotocol/protocolVersion"
META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META_SERVER_INFO = "io.modelcontextprotocol/serverInfo"

_NAMED_BY = {"tools/call": "name", "resources/read": "uri"}
_MAX_ECHO_LENGTH = 100


class ProtocolError(Exception):
    def __init__(self, code: int, message: str, *, status: int = 400, data: Any = None) -> None:
        self.status = status
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


@dataclass(slots=True)
class RpcRequest:
    method: str
    params: dict[str, Any]
    meta: dict[str, Any]
    version: str


def id_of(message: Any) -> str | int | None:
    request_id = message.get("id") if isinstance(message, dict) else None
    return request_id if type(request_id) in (str, int) else None


def stated_version(http: HttpRequest) -> str:
    return http.META.get("HTTP_MCP_PROTOCOL_VERSION", "").strip()


def read_request(http: HttpRequest, message: Any) -> RpcRequest | None:
    """None for a notification or a response, neither of which gets an answer."""
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise ProtocolError(INVALID_REQUEST, _("This is not a JSON-RPC 2.0 message."))
    method = message.get("method")
    if method is None and ("result" in message or "error" in message):
        return None
    if not isinstance(method, str):
        raise ProtocolError(INVALID_REQUEST, _("method must be text."))
    if "id" not in message:
        _check_supported(stated_version(http) or WITH_BATCHES)
        return None
    if id_of(message) is None:
        raise ProtocolError(INVALID_REQUEST, _("id must be text or a whole number."))

    params = _object(message, "params")
    meta = _object(params, "_meta")
    request = RpcRequest(method, params, meta, stated_version(http))
    claimed = meta.get(META_VERSION)
    if (
        request.version == STATELESS
        or method == "server/discover"
        or claimed not in (None, request.version)
    ):
        _check_stateless(http, request)
    elif method == "initialize" or not request.version:
        request.version = WITH_BATCHES
    _check_supported(request.version)
    return request


def _object(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    if value is not None and not isinstance(value, dict):
        raise ProtocolError(INVALID_PARAMS, _("%(name)s must be an object.") % {"name": name})
    return value or {}


def _check_supported(version: str) -> None:
    if version not in VERSIONS:
        data = {"supported": VERSIONS, "requested": version[:_MAX_ECHO_LENGTH]}
        raise ProtocolError(UNSUPPORTED_VERSION, _("Unsupported protocol version."), data=data)


def _check_stateless(http: HttpRequest, request: RpcRequest) -> None:
    for key, kind in ((META_VERSION, str), (META_CAPABILITIES, dict)):
        if not isinstance(request.meta.get(key), kind):
            raise ProtocolError(INVALID_PARAMS, _("params._meta must hold %(key)s.") % {"key": key})
    _check_header(http, "MCP-Protocol-Version", request.meta[META_VERSION])
    _check_supported(request.version)
    _check_header(http, "Mcp-Method", request.method)
    if request.method in _NAMED_BY:
        _check_header(http, "Mcp-Name", request.params.get(_NAMED_BY[request.method]))


def _check_header(http: HttpRequest, name: str, in_body: Any) -> None:
    value = http.headers.get(name, "").strip()
    if value.startswith("=?base64?") and value.endswith("?="):
        try:
            value = base64.b64decode(value[len("=?base64?") : -2], validate=True).decode()
        except ValueError:
            value = ""
    if not value or value != in_body:
        raise ProtocolError(
            HEADER_MISMATCH,
            _("The %(header)s header is missing or does not match the body.") % {"header": name},
        )
