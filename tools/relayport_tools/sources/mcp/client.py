"""Talks to another MCP server through the official client, behind the outbound guard."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import httpx2
from django.utils.translation import gettext as _
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from relayport_tenants import errors, outbound
from relayport_tenants.encoding import encode
from relayport_tools.sources.collecting import MAX_OPERATIONS
from relayport_tools.sources.exchanges import parameter_values
from relayport_tools.sources.mcp.exact_numbers import ExactCall
from relayport_tools.sources.mcp.reading import digest_of
from relayport_tools.sources.mcp.reviews import note_definitions
from relayport_tools.sources.messages import Reply, Request, Result, record_id
from relayport_tools.sources.operations import McpBinding, Operation
from relayport_tools.sources.parsing import as_dict
from relayport_tools.sources.refusals import quoted, refusal
from relayport_tools.sources.upstream.sessions import Session
from relayport_tools.sources.upstream.statuses import error_for

T = TypeVar("T")

# All that the Python SDK says of a tool that crashed, perhaps half way through.
_CRASH = re.compile(r"Error executing tool \S+")
# These are about the HTTP exchange, whatever JSON-RPC error comes with them.
_TELLING_STATUSES = (401, 403, 407, 429)


class _Visit(Generic[T]):
    """One connection to the server, from the handshake to the end of `work`."""

    def __init__(self, session: Session, url: str, call: ExactCall | None = None) -> None:
        self.session, self.url, self.call = session, url, call
        # Until this is set, nothing that was sent can have changed anything.
        self.is_calling = False
        self._outcome: list[T] = []
        self._refused: Reply | None = None

    def run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        while True:
            request = self.session.signed(Request("POST", self.url))
            try:
                asyncio.run(self._connect(request, work))
            except Exception as fault:
                # A fault in saying goodbye does not undo the answer.
                if not self._outcome:
                    if self._refused and self._refused.status == 401 and self.session.renew_token():
                        self.is_calling, self._refused = False, None
                        continue
                    raise self._as_tool_error(fault) from None
            return self._outcome[0]

    async def _connect(self, request: Request, work: Callable[[Client], Awaitable[T]]) -> None:
        session = self.session
        http = outbound.async_client(
            session.tenant,
            headers=request.headers,
            seconds=session.seconds_left,
            max_bytes=session.max_bytes,
        )
        http.event_hooks["response"].append(self._note_status)
        if self.call:
            http.event_hooks["request"].append(self.call.on_request)
            http.event_hooks["response"].append(self.call.on_response)
        transport = streamable_http_client(
            request.url, http_client=http, max_sse_event_size=session.max_bytes
        )
        client = Client(transport, cache=None, validate_tool_results=False)
        async with asyncio.timeout(session.seconds_left), http, client:
            self._outcome.append(await work(client))

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            refused = self.session.reply(response.status_code, response.headers, b"")
            self._refused = None if response.is_success else refused

    def _as_tool_error(self, fault: BaseException) -> errors.ToolError:
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
        refused = self._refused
        if refused and refused.status in _TELLING_STATUSES:
            return error_for(refused)
        if self.is_calling and isinstance(fault, MCPError) and fault.code == types.INVALID_PARAMS:
            return errors.InvalidArguments(quoted([self.session.redactor.error(fault.message)]))
        error: errors.ToolError
        if isinstance(fault, outbound.OutboundError):
            error = self.session.unanswered(fault)
        elif isinstance(fault, TimeoutError):
            error = errors.UpstreamError(_("The upstream did not answer in time."))
        elif refused:
            error = error_for(refused, one_endpoint=True)
        else:
            error = errors.UpstreamError(_("The upstream gave no answer that MCP allows."))
        return error if self.is_calling else errors.NotCarriedOut(error.message)


async def _definitions(client: Client) -> list[dict[str, Any]]:
    tools: list[types.Tool] = []
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor) or len(tools) > MAX_OPERATIONS:
            return [_as_json(tool) for tool in tools]


def _as_json(model: Any) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def list_tools(session: Session, url: str) -> dict[str, Any]:
    """The server's whole list, in the form that `reading.read_listing` takes."""

    async def work(client: Client) -> dict[str, Any]:
        server = _as_json(client.server_info) if client.server_info else {}
        return {"serverInfo": server, "tools": await _definitions(client)}

    return session.redactor.result(_Visit[dict[str, Any]](session, url).run(work))


def call_tool(session: Session, operation: Operation, arguments: dict[str, Any]) -> Result:
    """Call it only if the server still defines it as it was reviewed."""
    binding, connection = operation.binding, session.connection
    assert isinstance(binding, McpBinding)
    values = parameter_values(operation, arguments, connection.fixed_arguments)
    call = ExactCall({parameter.name: value for parameter, value in values.items()})
    visit = _Visit[types.CallToolResult | None](session, connection.base_url, call)

    async def work(client: Client) -> types.CallToolResult | None:
        listed = [each for each in await _definitions(client) if each["name"] == binding.tool]
        if {digest_of(session.redactor.result(each)) for each in listed} != {binding.digest}:
            return None
        visit.is_calling = True
        # Through the session: the client's own method may send a call a second time.
        return await client.session.call_tool(binding.tool, call.arguments)

    answer = visit.run(work)
    note_definitions(connection, {binding.tool: answer is not None})
    if answer is None:
        raise errors.Conflict(
            _("The upstream has changed this tool. It waits for review, and nothing was done.")
        )
    content = _content(session, answer, call)
    if answer.is_error:
        raise _refusal(content)
    data = content if isinstance(content, dict) else {} if content is None else {"value": content}
    return Result(data, record_id=record_id(data))


def _content(session: Session, answer: types.CallToolResult, call: ExactCall) -> Any:
    """As for any other upstream: JSON that can be stored, or text, without our secrets."""
    texts = [block.text for block in answer.content if isinstance(block, types.TextContent)]
    if answer.structured_content is not None:
        body = encode(
            {"structured_content": call.structured_content() or answer.structured_content}
        )
        return _parsed(session, answer, body)["structured_content"]
    parts = [_parsed(session, answer, text.encode()) for text in texts]
    parts += [
        {"file": {"media_type": getattr(block, "mime_type", None) or block.type}}
        for block in answer.content
        if not isinstance(block, types.TextContent)
    ]
    return parts[0] if len(parts) == 1 else parts or None


def _parsed(session: Session, answer: types.CallToolResult, body: bytes) -> Any:
    status = 400 if answer.is_error else 200
    try:
        return session.reply(status, {}, body).content()
    except errors.UpstreamError:  # A tool may well return HTML on purpose.
        return session.reply(status, {}, b"").redact(body.decode().replace("\0", "\ufffd"))


def _refusal(content: Any) -> errors.ToolError:
    reported = as_dict(content).get("error") or content
    kind = errors.ERRORS_BY_CODE.get(str(as_dict(reported).get("code")))
    if kind in (errors.UpstreamError, errors.InternalError) or _CRASH.fullmatch(str(content)):
        return errors.UpstreamError(_("The upstream's tool failed."))
    if isinstance(reported, dict) and not reported.keys() & {"message", "code"}:
        reported = encode(reported).decode()
    error = refusal(reported if isinstance(reported, list) else [reported], errors.InvalidArguments)
    # Words alone do not prove that nothing was done, so they never free the key.
    return error if error.final or kind else errors.UpstreamError(error.message)
