"""HTTP hooks that keep numbers exact, since the MCP SDK reads and writes fractions as floats."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

import httpx2

from relayport_tenants.base.encoding import decode, encode
from relayport_tools.sources.messages import load_json
from relayport_tools.sources.reading.parsing import as_dict


class _Recording(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self.stream, self.headers, self.request = (
            response.stream,
            response.headers,
            response.request,
        )
        self.chunks: list[bytes] = []

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.stream:
            self.chunks.append(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()

    def messages(self) -> Iterator[str]:
        copy = httpx2.Response(
            200, headers=self.headers, content=b"".join(self.chunks), request=self.request
        )
        if self.headers.get("content-type", "").lower().startswith("text/event-stream"):
            yield from (event.data for event in httpx2.EventSource(copy, max_event_size=None))
        else:
            yield copy.content.decode(errors="replace")


class ExactCall:
    """Sends one call's arguments with all their digits, and keeps the answer as it was sent."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self._is_sent = False
        self._recordings: list[_Recording] = []

    async def on_request(self, request: httpx2.Request) -> None:
        message = as_dict(decode(request.content)) if request.method == "POST" else {}
        if message.get("method") == "tools/call":
            self._is_sent = True
            message["params"]["arguments"] = self.arguments
            body = encode(message)
            request.stream = httpx2.ByteStream(body)
            request.headers["Content-Length"] = str(len(body))

    async def on_response(self, response: httpx2.Response) -> None:
        # Not only the call's own response: the answer may come on a stream that is resumed.
        if self._is_sent:
            response.stream = recording = _Recording(response)
            self._recordings.append(recording)

    def structured_content(self) -> Any:
        """None if the answer has none."""
        return self._member("result").get("structuredContent")

    def error(self) -> dict[str, Any]:
        """The JSON-RPC error that the server answered with, if it did."""
        return self._member("error")

    def _member(self, name: str) -> dict[str, Any]:
        for text in (text for recording in self._recordings for text in recording.messages()):
            with suppress(ValueError, RecursionError):
                if name in (message := as_dict(load_json(text))):
                    return as_dict(message[name])
        return {}
