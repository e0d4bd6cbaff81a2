"""HTTP to the connector under test, bounded in time, size and number of requests."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
import orjson
from django.utils.translation import gettext as _

from relayport_tools.contract import CALLER_TIMEOUT_SECONDS


@dataclass(frozen=True)
class Limits:
    call_seconds: float = CALLER_TIMEOUT_SECONDS
    slow_seconds: float = 2
    too_slow_seconds: float = 5
    run_seconds: float = 180
    requests: int = 250
    reply_bytes: int = 8 * 2**20
    read_tools: int = 30
    paged_tools: int = 5
    attempts_when_throttled: int = 4
    silences_in_a_row: int = 3


class LimitReached(Exception):
    """A limit ended the run early."""


@dataclass
class HttpAnswer:
    """`status` is 0, and `trouble` says why, when no whole answer came."""

    label: str
    status: int = 0
    headers: httpx2.Headers = field(default_factory=httpx2.Headers)
    content: bytes = b""
    json: Any = None
    seconds: float = 0
    trouble: str = ""

    @property
    def redirected(self) -> bool:
        return 300 <= self.status < 400

    @property
    def summary(self) -> str:
        if self.trouble:
            return self.trouble
        if self.content and self.json is None:
            kind = self.headers.get("content-type", "?")
            return _("HTTP %(status)s, not JSON (%(type)s)") % {"status": self.status, "type": kind}
        return f"HTTP {self.status}"

    @property
    def retry_after(self) -> float | None:
        value = self.headers.get("retry-after", "")
        if value.isdecimal():
            return float(value)
        try:
            return max(0, parsedate_to_datetime(value).timestamp() - time.time())
        except (ValueError, OverflowError):
            return None


def json_or_none(content: Any) -> Any:
    """None for anything that is not JSON, or is nested too deeply to be written again."""
    try:
        value = orjson.loads(content)
        orjson.dumps(value)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return value


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class _TooLarge(Exception):
    pass


class BoundedHttp:
    def __init__(self, client: httpx2.Client, limits: Limits) -> None:
        self.client, self.limits = client, limits
        self.replies: list[HttpAnswer] = []
        self._ends_at = time.monotonic() + limits.run_seconds
        self._sent = 0
        self._sockets: list[socket.socket] = []

    def send(
        self, label: str, url: httpx2.URL, headers: dict[str, str], body: Any = None
    ) -> HttpAnswer:
        """POSTs `body`, or GETs without one. Waits and tries again when told 429."""
        for attempt in range(1, self.limits.attempts_when_throttled + 1):
            self._check_budget()
            reply = self.send_once(label, url, headers, body)
            self.replies.append(reply)
            if reply.status != 429:
                return reply
            wait = 1 if reply.retry_after is None else reply.retry_after
            if attempt == self.limits.attempts_when_throttled or wait >= self._seconds_left():
                break
            time.sleep(wait)
        raise LimitReached(_("The connector answers 429 for longer than the self-test can wait."))

    def send_once(
        self, label: str, url: httpx2.URL, headers: dict[str, str], body: Any = None
    ) -> HttpAnswer:
        started = time.monotonic()
        allowed = max(0.01, min(self.limits.call_seconds, self._seconds_left()))
        self._sent += 1
        try:
            with (
                self._hang_up_after(allowed),
                self.client.stream(
                    "GET" if body is None else "POST",
                    url,
                    headers=headers,
                    json=body,
                    timeout=allowed,
                    extensions={"trace": self._note_socket},
                ) as response,
            ):
                content = self._read(response, started + allowed, as_object(body).get("id"))
            reply = HttpAnswer(
                label, response.status_code, response.headers, content, json_or_none(content)
            )
        except _TooLarge:
            limit = {"limit": self.limits.reply_bytes}
            reply = HttpAnswer(label, trouble=_("an answer of more than %(limit)s bytes") % limit)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            reason = {"reason": str(error) or type(error).__name__}
            reply = HttpAnswer(label, trouble=_("no usable answer (%(reason)s)") % reason)
        # Clear cookies, or a session cookie could stand in for the token. OrgRelay sends none.
        self.client.cookies.clear()
        reply.seconds = time.monotonic() - started
        if reply.seconds >= allowed:
            late = _("no answer within %(seconds).1f s") % {"seconds": allowed}
            return HttpAnswer(label, seconds=reply.seconds, trouble=late)
        return reply

    def _seconds_left(self) -> float:
        return self._ends_at - time.monotonic()

    def _check_budget(self) -> None:
        if self._seconds_left() <= 0 or self._sent >= self.limits.requests:
            limits = {"seconds": self.limits.run_seconds, "requests": self.limits.requests}
            raise LimitReached(
                _("Reached the limit of %(seconds)s s or %(requests)s requests.") % limits
            )
        count = self.limits.silences_in_a_row
        if sum(not reply.status for reply in self.replies[-count:]) == count:
            raise LimitReached(_("%(count)s requests in a row got no answer.") % {"count": count})

    def _read(self, response: httpx2.Response, ends_at: float, request_id: Any) -> bytes:
        """The body; of an event stream, the one event that answers the request."""
        chunks = self._bounded(response, ends_at)
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            return b"".join(chunks)
        stream = httpx2.Response(
            200,
            headers={"content-type": "text/event-stream"},
            content=chunks,
            request=response.request,
        )
        for event in httpx2.EventSource(stream, max_event_size=None):
            message = as_object(json_or_none(event.data))
            if message and "method" not in message and message.get("id") in (request_id, None):
                return event.data.encode()
        return b""

    def _bounded(self, response: httpx2.Response, ends_at: float) -> Iterator[bytes]:
        size = 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > self.limits.reply_bytes:
                raise _TooLarge
            if time.monotonic() >= ends_at:
                return
            yield chunk

    @contextmanager
    def _hang_up_after(self, seconds: float) -> Iterator[None]:
        # httpx times each read, so headers that trickle in would never time out.
        timer = threading.Timer(seconds, self._hang_up)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _note_socket(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.append(info["return_value"].get_extra_info("socket"))

    def _hang_up(self) -> None:
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
