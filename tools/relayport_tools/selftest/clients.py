"""Speaks to a connector as OrgRelay does, over MCP or REST, and reads both into one `Outcome`."""

import base64
import itertools
from dataclasses import dataclass, field
from typing import Any, ClassVar

import httpx2
import orjson
from django.utils.translation import gettext as _

from relayport_tools import contract
from relayport_tools.selftest.wire import BoundedHttp, HttpAnswer, as_list, as_object, json_or_none

OLD_PROTOCOL = "2025-03-26"
PROTOCOLS = ("2025-06-18", OLD_PROTOCOL)
INVALID_PARAMS = -32602
ACTOR = {"id": "selftest", "name": "Relayport self-test", "role": "owner", "department": "it"}
MAX_LIST_PAGES = contract.MAX_TOOLS + 1


@dataclass
class Outcome:
    """One tool call. `result` is set on success; `error` may be empty on a malformed failure."""

    tool: str
    arguments: dict[str, Any]
    reply: HttpAnswer
    succeeded: bool = False
    result: Any = None
    error: dict[str, Any] = field(default_factory=dict)
    rpc_error: dict[str, Any] = field(default_factory=dict)
    envelope: dict[str, Any] = field(default_factory=dict)

    @property
    def code(self) -> str:
        return str(self.error.get("code", ""))

    @property
    def is_error_result(self) -> bool:
        return self.envelope.get("isError") is True

    @property
    def texts(self) -> list[Any]:
        return _texts(self.envelope.get("content"))

    @property
    def summary(self) -> str:
        if self.succeeded:
            return _("a successful result")
        if self.rpc_error:
            return f"JSON-RPC {self.rpc_error.get('code')}: {self.rpc_error.get('message')}"
        layer = "isError" if self.is_error_result else self.reply.summary
        said = self.error.get("message") or next(iter(self.texts), "")
        return ", ".join(str(part) for part in (layer, self.code, said) if part)


def _texts(blocks: Any) -> list[Any]:
    return [block["text"] for block in as_list(blocks) if "text" in as_object(block)]


def _first_json(blocks: Any) -> Any:
    return next(filter(lambda value: value is not None, map(json_or_none, _texts(blocks))), None)


def _authorization(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def _key_for(approval_id: str) -> str:
    return f"orgrelay-approval-{approval_id}"


class RestClient:
    transport: ClassVar[str] = "rest"

    def __init__(self, http: BoundedHttp, url: httpx2.URL, token: str) -> None:
        self.http, self.url, self.token = http, url, token

    def read_manifest(self, token: str | None = None) -> tuple[HttpAnswer, Any]:
        reply = self._send("manifest", token, {})
        return reply, reply.json if reply.status == 200 else None

    def call(
        self, tool: str, arguments: dict[str, Any], approval_id: str = "", token: str | None = None
    ) -> Outcome:
        actor = base64.urlsafe_b64encode(orjson.dumps(ACTOR)).decode().rstrip("=")
        headers = {contract.REST_ACTOR: actor}
        if approval_id:
            headers[contract.REST_APPROVAL_ID] = approval_id
            headers[contract.REST_IDEMPOTENCY_KEY] = _key_for(approval_id)
        reply = self._send(f"tools/{tool}", token, headers, {"arguments": arguments})
        body = as_object(reply.json)
        if 200 <= reply.status < 300:
            return Outcome(tool, arguments, reply, succeeded=True, result=reply.json)
        # The contract does not show a REST error's body: take it wrapped in `error`, or bare.
        return Outcome(tool, arguments, reply, error=as_object(body.get("error", body)))

    def _send(
        self, path: str, token: str | None, headers: dict[str, str], body: Any = None
    ) -> HttpAnswer:
        base, mark, query = self.url.raw_path.partition(b"?")
        url = self.url.copy_with(raw_path=base.rstrip(b"/") + f"/{path}".encode() + mark + query)
        credentials = _authorization(self.token if token is None else token)
        headers = {"Accept": "application/json", **credentials, **headers}
        return self.http.send(path.removeprefix("tools/"), url, headers, body)


class McpClient:
    transport: ClassVar[str] = "mcp"

    def __init__(self, http: BoundedHttp, url: httpx2.URL, token: str) -> None:
        self.http, self.url, self.token = http, url, token
        self.initialize_result: dict[str, Any] = {}
        self.acknowledgement: HttpAnswer | None = None
        self._session: dict[str, str] = {}
        self._ids = itertools.count(1)

    def initialize(self) -> HttpAnswer:
        """Perform the handshake. Sets `initialize_result` if the server speaks MCP."""
        self._session = {}
        client = {"name": "relayport-selftest", "version": "1"}
        params = {"protocolVersion": PROTOCOLS[0], "capabilities": {}, "clientInfo": client}
        reply, message = self._request("initialize", params)
        if initialize_result := as_object(message.get("result")):
            self.initialize_result = initialize_result
            agreed = initialize_result.get("protocolVersion")
            self._session["MCP-Protocol-Version"] = agreed if agreed in PROTOCOLS else PROTOCOLS[0]
            if (session_id := reply.headers.get("mcp-session-id", "")) and session_id.isascii():
                self._session["Mcp-Session-Id"] = session_id
            method = "notifications/initialized"
            self.acknowledgement = self._post(method, {"method": method}, None)
        return reply

    def list_tools(self) -> tuple[list[Any], str]:
        """The tools, and what went wrong if the list is not whole."""
        tools: list[Any] = []
        cursors: list[Any] = []
        while len(cursors) < MAX_LIST_PAGES:
            reply, message = self._request("tools/list", {"cursor": cursors[-1]} if cursors else {})
            page = as_object(message.get("result"))
            if not isinstance(page.get("tools"), list):
                return tools, str(message.get("error") or reply.summary)
            tools += page["tools"]
            if not (cursor := page.get("nextCursor")):
                return tools, ""
            if cursor in cursors:
                break
            cursors.append(cursor)
        return tools, _("nextCursor never ends")

    def read_manifest(self, token: str | None = None) -> tuple[HttpAnswer, Any]:
        reply, message = self._request("resources/read", {"uri": contract.MANIFEST_URI}, token)
        return reply, _first_json(as_object(message.get("result")).get("contents"))

    def call(
        self, tool: str, arguments: dict[str, Any], approval_id: str = "", token: str | None = None
    ) -> Outcome:
        meta: dict[str, Any] = {contract.MCP_ACTOR: ACTOR}
        if approval_id:
            meta[contract.MCP_APPROVAL_ID] = approval_id
            meta[contract.MCP_IDEMPOTENCY_KEY] = _key_for(approval_id)
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        reply, message = self._request("tools/call", params, token)
        outcome = Outcome(tool, arguments, reply, rpc_error=as_object(message.get("error")))
        if reply.status == 200 and isinstance(message.get("result"), dict):
            outcome.envelope = message["result"]
            payload = outcome.envelope.get("structuredContent")
            if payload is None:
                payload = _first_json(outcome.envelope.get("content"))
            if outcome.is_error_result:
                outcome.error = as_object(as_object(payload).get("error"))
            else:
                outcome.succeeded, outcome.result = True, payload
        return outcome

    def _request(
        self, method: str, params: dict[str, Any], token: str | None = None
    ) -> tuple[HttpAnswer, dict[str, Any]]:
        label = params.get("name", method)
        request = {"id": next(self._ids), "method": method, "params": params}
        reply = self._post(label, request, token)
        if reply.status == 404 and "Mcp-Session-Id" in self._session and token is None:
            self.initialize()
            reply = self._post(label, request, token)
        message = as_object(reply.json)
        if message.get("jsonrpc") == "2.0" and message.get("id") == request["id"]:
            return reply, message
        if reply.status == 200 and reply.json is not None:
            reply.trouble = _("HTTP 200, but no JSON-RPC 2.0 response with the request's id")
        return reply, {}

    def _post(self, label: str, message: dict[str, Any], token: str | None) -> HttpAnswer:
        credentials = _authorization(self.token if token is None else token)
        headers = {"Accept": "application/json, text/event-stream", **credentials, **self._session}
        return self.http.send(label, self.url, headers, {"jsonrpc": "2.0", **message})


Client = McpClient | RestClient
