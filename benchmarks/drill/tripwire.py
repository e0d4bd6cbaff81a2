"""A loopback proxy in front of Postgres that can stall a connection before or after a commit.

Each direction of a connection has a thread, which costs less for each message than an event loop.
"""

import re
import socket
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread

LOOPBACK = "127.0.0.1"
COMMIT = b"COMMIT\0"
ENDINGS = (COMMIT, b"ROLLBACK\0")
CHUNK_BYTES = 2**16


@dataclass
class Trap:
    """Silences the connection of the next transaction whose SQL matches `marker`.

    Postgres has then either not seen the commit or, with `after_commit`, has carried it out and
    its answer is held back.
    """

    marker: re.Pattern[bytes]
    after_commit: bool
    caught: Future["Link"] = field(default_factory=Future)


class Tripwire:
    def __init__(self, postgres_port: int) -> None:
        self.postgres_port = postgres_port
        self.trap: Trap | None = None
        self.links: set[Link] = set()
        self._listeners: list[socket.socket] = []
        self._lock = Lock()

    def listen_for(self, role: str) -> int:
        """Open a port for one process alone, so that the proxy knows whose each connection is."""
        listener = socket.create_server((LOOPBACK, 0))
        self._listeners.append(listener)
        Thread(target=self._accept, args=[listener, role], daemon=True).start()
        return listener.getsockname()[1]

    def close(self) -> None:
        for listener in self._listeners:
            _shut(listener)
            listener.close()
        for link in self.links.copy():
            link.cut()

    def spring(self, trap: Trap, link: "Link") -> None:
        """Of several connections that reach a trap together, the first is caught."""
        with self._lock:
            if self.trap is trap:
                self.trap = None
                link.silence()
                trap.caught.set_result(link)

    def _accept(self, listener: socket.socket, role: str) -> None:
        with suppress(OSError):
            while True:
                client, _address = listener.accept()
                Thread(target=self._relay, args=[client, role], daemon=True).start()

    def _relay(self, client: socket.socket, role: str) -> None:
        address = (LOOPBACK, self.postgres_port)
        with suppress(OSError), client, socket.create_connection(address) as postgres:
            for end in (client, postgres):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = Link(self, role, client, postgres)
            self.links.add(link)
            link.relay()
            self.links.remove(link)


class Link:
    """One connection from a process to Postgres."""

    def __init__(
        self, tripwire: Tripwire, role: str, client: socket.socket, postgres: socket.socket
    ) -> None:
        self.role = role
        self._tripwire, self._client, self._postgres = tripwire, client, postgres
        self._flowing = Event()
        self._flowing.set()
        self._is_lost = False
        # The trap that waits for the answer to this connection's commit.
        self._committing: Trap | None = None

    def silence(self) -> None:
        """Hold back all that either end sends, even that it has hung up."""
        self._flowing.clear()

    def resume(self) -> None:
        """Whatever was held back arrives late."""
        self._flowing.set()

    def cut(self) -> None:
        _shut(self._client)
        _shut(self._postgres)
        self._flowing.set()

    def lose(self) -> None:
        """As after a failover: the session ends, and the client is never told."""
        self._is_lost = True
        _shut(self._postgres)
        self._flowing.set()

    def relay(self) -> None:
        answers = Thread(target=self._pass_answers, daemon=True)
        answers.start()
        with suppress(OSError):
            self._pass_statements()
        self._flowing.wait()
        self.cut()
        answers.join()

    def _pass_statements(self) -> None:
        matched = None
        while sent := self._client.recv(CHUNK_BYTES):
            trap = self._tripwire.trap
            if trap and trap.marker.search(sent):
                matched = trap
            self._committing = None
            if matched and sent.endswith(ENDINGS):
                if sent.endswith(COMMIT) and matched.after_commit:
                    self._committing = matched
                elif sent.endswith(COMMIT):
                    self._tripwire.spring(matched, self)
                matched = None
            self._forward(sent, self._postgres)

    def _pass_answers(self) -> None:
        with suppress(OSError):
            while answer := self._postgres.recv(CHUNK_BYTES):
                if (trap := self._committing) and COMMIT in answer:
                    self._tripwire.spring(trap, self)
                self._forward(answer, self._client)
        self._flowing.wait()
        if not self._is_lost:
            _shut(self._client)

    def _forward(self, chunk: bytes, target: socket.socket) -> None:
        if not self._flowing.is_set():  # Cheaper than waiting for what is already set.
            self._flowing.wait()
        if not self._is_lost:
            target.sendall(chunk)


def _shut(end: socket.socket) -> None:
    """Unlike closing it, this wakes a thread that is blocked on the socket."""
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
