"""The same guards for libraries that bring their own async code, such as the MCP client."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import httpcore2
import httpx2

from relayport_tenants.models import Tenant
from relayport_tenants.outbound.addresses import AddressRules, rules_for
from relayport_tenants.outbound.errors import ReplyTooLarge, as_outbound_errors
from relayport_tenants.outbound.httpx_internals import AsyncPoolTransport
from relayport_tenants.outbound.limits import (
    DEFAULT_MAX_BYTES,
    DEFAULT_SECONDS,
    Deadline,
    tls_context,
)
from relayport_tenants.outbound.sending import check_header
from relayport_tenants.outbound.urls import parse_url, permitted_addresses


class _Stream(httpcore2.AsyncNetworkStream):
    def __init__(self, stream: httpcore2.AsyncNetworkStream, deadline: Deadline) -> None:
        self.stream, self.deadline = stream, deadline

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self.stream.read(max_bytes, self.deadline.left(httpcore2.ReadTimeout))

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        await self.stream.write(buffer, self.deadline.left(httpcore2.WriteTimeout))

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "_Stream":
        seconds = self.deadline.left(httpcore2.ConnectTimeout)
        secured = await self.stream.start_tls(ssl_context, server_hostname, seconds)
        return _Stream(secured, self.deadline)

    async def aclose(self) -> None:
        await self.stream.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self.stream.get_extra_info(info)


class _CheckingBackend(httpcore2.AsyncNetworkBackend):
    def __init__(self, rules: AddressRules, deadline: Deadline) -> None:
        self.rules, self.deadline = rules, deadline

    async def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> _Stream:
        seconds = self.deadline.left(httpcore2.ConnectTimeout)
        *others, last = await asyncio.to_thread(
            permitted_addresses, host, port, self.rules, seconds
        )
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await self._dial(address, port, share=1 / (len(others) + 1))
        return await self._dial(last, port, share=1)

    async def _dial(self, address: str, port: int, share: float) -> _Stream:
        seconds = share * self.deadline.left(httpcore2.ConnectTimeout)
        stream = await httpcore2.AnyIOBackend().connect_tcp(address, port, seconds)
        return _Stream(stream, self.deadline)


class _CappedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, max_bytes: int) -> None:
        self.response, self.max_bytes = response, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        with as_outbound_errors():
            async for chunk in self.response.aiter_bytes():
                size += len(chunk)
                if size > self.max_bytes:
                    raise ReplyTooLarge(self.max_bytes)
                yield chunk

    async def aclose(self) -> None:
        await self.response.aclose()


class GuardedAsyncTransport(AsyncPoolTransport):
    """All its requests share one deadline, which starts now. Failures raise `OutboundError`."""

    def __init__(
        self,
        tenant: Tenant | None,
        seconds: float = DEFAULT_SECONDS,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        self.max_bytes = max_bytes
        deadline = Deadline()
        deadline.start(seconds)
        pool = httpcore2.AsyncConnectionPool(
            ssl_context=tls_context(),
            max_connections=None,
            network_backend=_CheckingBackend(rules_for(tenant), deadline),
        )
        super().__init__(pool)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        parse_url(request.url)
        with as_outbound_errors():
            response = await super().handle_async_request(request)
        # The body is decompressed here, under the cap. With no Location, nothing can redirect.
        headers = response.headers.copy()
        for name in ("Content-Encoding", "Content-Length", "Location"):
            headers.pop(name, None)
        body = _CappedBody(response, self.max_bytes)
        return httpx2.Response(response.status_code, headers=headers, stream=body)


def async_client(
    tenant: Tenant | None,
    *,
    headers: Mapping[str, str] | None = None,
    seconds: float = DEFAULT_SECONDS,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> httpx2.AsyncClient:
    """A client for one piece of work: its deadline starts now and covers all its requests."""
    for name, value in (headers or {}).items():
        check_header(name, value)
    transport = GuardedAsyncTransport(tenant, seconds, max_bytes)
    return httpx2.AsyncClient(transport=transport, headers=headers, trust_env=False, timeout=None)
