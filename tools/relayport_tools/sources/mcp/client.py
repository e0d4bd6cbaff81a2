"""Talks to another MCP server through the official client, behind the outbound guard."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import httpx2
from django.utils.translation import gettext as _
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from relayport_tenants import outbound
from relayport_tenants.base import errors
from relayport_tools.pipeline.verdict import NeedsMending, Verdict, verdict_of
from relayport_tools.sources.calling.exchanges import parameter_values
from relayport_tools.sources.calling.sessions import Session
from relayport_tools.sources.mcp.answers import error_of, result_of
from relayport_tools.sources.mcp.exact_numbers import ExactCall
from relayport_tools.sources.mcp.listing import ToolListing, dump_model
from relayport_tools.sources.mcp.reading import digest_of
from relayport_tools.sources.mcp.reviews import note_definitions
from relayport_tools.sources.messages import Result, UpstreamRequest, UpstreamResponse
from relayport_tools.sources.operations import McpBinding, Operation
from relayport_tools.sources.replies.evidence import error_for

T = TypeVar("T")

# These are about the HTTP exchange, whatever JSON-RPC error comes with them.
_HTTP_LEVEL_STATUSES = (401, 403, 407, 429)


class _McpConnection(Generic[T]):
    """One connection to the server, from the handshake to the end of `work`."""

    def __init__(
        self, session: Session, url: str, call: ExactCall | None = None, *, is_write: bool = False
    ) -> None:
        self.session, self.url, self.call, self.is_write = session, url, call, is_write
        # Until this is set, nothing that was sent can have changed anything.
        self.is_calling = False
        self._outcome: list[T] = []
        self._refused: UpstreamResponse | None = None
        self.listing = ToolListing(self._is_http_failure)

    def run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        while True:
            request = self.session.signed(UpstreamRequest("POST", self.url))
            try:
                asyncio.run(self._connect(request, work))
            except Exception as fault:
                # An error while closing the connection is ignored if the answer has arrived.
                if not self._outcome:
                    if self._refused and self._refused.status == 401 and self.session.renew_token():
                        self.is_calling, self._refused = False, None
                        continue
                    raise self._as_tool_error(fault) from None
            return self._outcome[0]

    async def _connect(
        self, request: UpstreamRequest, work: Callable[[Client], Awaitable[T]]
    ) -> None:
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
        client = Client(
            transport, cache=None, middleware=[self.listing], validate_tool_results=False
        )
        async with asyncio.timeout(session.seconds_left), http, client:
            self._outcome.append(await work(client))

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            refused = self.session.reply(response.status_code, response.headers, b"")
            self._refused = None if response.is_success else refused

    def _is_http_failure(self) -> bool:
        status = self._refused.status if self._refused else 0
        return status >= 500 or status in _HTTP_LEVEL_STATUSES

    def _as_tool_error(self, fault: BaseException) -> errors.ToolError:
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
        refused = self._refused
        if refused and refused.status in _HTTP_LEVEL_STATUSES:
            return error_for(refused)
        # The client also makes up errors of its own, for what went wrong with HTTP.
        sent = self.call.error() if self.call and isinstance(fault, MCPError) else None
        if sent and not (refused and refused.status >= 500):
            return error_of(self.session.redactor.error(sent), is_write=self.is_write)
        error: errors.ToolError
        if isinstance(fault, outbound.OutboundError):
            error = self.session.unanswered(fault)
        elif isinstance(fault, TimeoutError):
            error = errors.UpstreamError(_("The upstream did not answer in time."))
        elif refused:
            error = error_for(refused, one_endpoint=True)
        else:
            error = errors.UpstreamError(_("The upstream gave no answer that MCP allows."))
        if self.is_calling or verdict_of(error) is Verdict.NOT_CARRIED_OUT:
            return error
        return errors.NotCarriedOut(error.message)


def list_tools(session: Session, url: str) -> dict[str, Any]:
    """The server's whole list, in the form that `reading.read_listing` takes."""
    server_connection = _McpConnection[dict[str, Any]](session, url)

    async def work(client: Client) -> dict[str, Any]:
        server = dump_model(client.server_info) if client.server_info else {}
        return {"serverInfo": server, "tools": await server_connection.listing.definitions(client)}

    return session.redactor.result(server_connection.run(work))


def call_upstream_tool(session: Session, operation: Operation, arguments: dict[str, Any]) -> Result:
    """Call it only if the server still defines it as it was reviewed."""
    binding, connection = operation.binding, session.connection
    assert isinstance(binding, McpBinding)
    values = parameter_values(operation, arguments, connection.fixed_arguments)
    call = ExactCall({parameter.name: value for parameter, value in values.items()})
    server_connection = _McpConnection[types.CallToolResult | None](
        session, connection.base_url, call, is_write=operation.access == "write"
    )

    async def work(client: Client) -> types.CallToolResult | None:
        listed = [
            each
            for each in await server_connection.listing.definitions(client)
            if each["name"] == binding.tool
        ]
        if {digest_of(session.redactor.result(each)) for each in listed} != {binding.digest}:
            return None
        server_connection.is_calling = True
        # Call the session directly, because the client's own method may send a call twice.
        return await client.session.call_tool(binding.tool, call.arguments)

    answer = server_connection.run(work)
    note_definitions(connection, {binding.tool: answer is not None})
    if answer is None:
        raise NeedsMending(
            _("The upstream has changed this tool. It waits for review, and nothing was done.")
        )
    return result_of(session, operation, values, answer, call.structured_content())
