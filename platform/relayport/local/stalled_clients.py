"""Closes the connections of clients that stall in their headers, or stop reading an answer.

The web server has one timeout for both an idle connection and unfinished headers, and the first
must be long. It has none for writing. So on Linux a thread goes by the kernel's byte counts.

The server does not say which connection a request came on. A connection that has sent something
and had no answer is therefore spared while a request is running that could be its own.
"""

import os
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

SCAN_SECONDS = 0.5
# In multiples of the time that a client has for its headers.
READ_TIMEOUT_FACTOR = 4
# Of Linux's `struct tcp_info`: unacked, last_data_sent, last_data_recv, bytes_acked,
# bytes_received and notsent_bytes.
_TCP_INFO = struct.Struct("=24xI16xI4xI64xQQ8xI")


@dataclass
class _Client:
    """The state of one connection since the client last received bytes from us."""

    bytes_taken: int
    bytes_received: int
    answered_at: float
    waiting_since: float | None = None
    is_sending: bool = False
    strikes: int = 0


class StalledClients:
    """WSGI middleware that notes the running requests, and the thread that uses the notes."""

    def __init__(
        self, application: WSGIApplication, port: int, seconds: float, threads: int
    ) -> None:
        self._application, self._port, self._seconds = application, port, seconds
        self._threads = threads
        self._running: dict[int, tuple[str, float]] = {}
        self._clients: dict[int, _Client] = {}
        if sys.platform == "linux":
            threading.Thread(target=self._keep_scanning, name="stalls", daemon=True).start()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        self._running[id(environ)] = (environ["REMOTE_ADDR"], time.monotonic())
        try:
            return self._application(environ, start_response)
        finally:
            del self._running[id(environ)]

    def _keep_scanning(self) -> None:
        while True:
            time.sleep(SCAN_SECONDS)
            with suppress(OSError):  # Out of file descriptors, for now.
                self._scan()

    def _scan(self) -> None:
        earlier, self._clients = self._clients, {}
        running = list(self._running.copy().values())
        if len(running) >= self._threads:
            # Whole requests may be queueing for a thread, and would look like unfinished ones.
            for client in earlier.values():
                client.waiting_since = client.waiting_since if client.is_sending else None
        for inode, connection in _sockets():
            with connection, suppress(OSError):
                if connection.family == socket.AF_UNIX or connection.getsockname()[1] != self._port:
                    continue
                address = connection.getpeername()[0]
                self._clients[inode] = client = self._check(
                    connection, earlier.get(inode), (at for each, at in running if each == address)
                )
                # It must look stalled in two scans, since a request may have only just ended, with
                # its answer not yet sent.
                if client.strikes > 1:
                    connection.shutdown(socket.SHUT_RDWR)

    def _check(
        self, connection: socket.socket, client: _Client | None, starts: Iterator[float]
    ) -> _Client:
        now = time.monotonic()
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        unacked, sent_ms_ago, received_ms_ago, taken, received, unsent = _TCP_INFO.unpack(
            info.ljust(_TCP_INFO.size, b"\0")  # A sandbox's kernel may return fewer fields.
        )
        if client is None or client.bytes_taken != taken:
            has_asked = received_ms_ago < sent_ms_ago if taken > 1 else received > 0
            client = _Client(taken, 0 if has_asked else received, now - sent_ms_ago / 1000)
        client.is_sending = bool(unacked or unsent)
        if not client.is_sending and received == client.bytes_received:
            return client
        since = client.waiting_since = client.waiting_since or now
        if client.is_sending:
            is_stalled = now - since > READ_TIMEOUT_FACTOR * self._seconds
        else:
            # A request counts from a little before the last answer, which may be `100 Continue`.
            first, last = client.answered_at - 1, since + self._seconds * 0.75
            is_stalled = now - since > self._seconds and not any(
                first <= start <= last for start in starts
            )
        client.strikes = client.strikes + 1 if is_stalled else 0
        return client


def _sockets() -> Iterator[tuple[int, socket.socket]]:
    """A copy of each open socket, which stays that socket if the server closes its own."""
    for entry in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if not os.readlink(entry).startswith("socket:"):  # noqa: PTH115
                continue
            copy = os.dup(int(entry.name))
            try:
                yield os.fstat(copy).st_ino, socket.socket(fileno=copy)
            except OSError:
                os.close(copy)
