"""A loopback proxy before Postgres that can stop a transaction on either side of its commit."""

import asyncio
import re
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

COMMIT = b"COMMIT\0"
APPLICATION_NAME = re.compile(rb"\0application_name\0([^\0]*)")
CHUNK_BYTES = 2**16


@dataclass
class Trap:
    """Catches the next transaction whose SQL matches `marker`, and holds it until released.

    Its connection is then cut. Postgres has either never seen the commit or, with `after_commit`,
    has carried it out and its answer is lost.
    """

    marker: re.Pattern[bytes]
    after_commit: bool
    # The application name of the process that was caught.
    caught: Future[str] = field(default_factory=Future)
    released: Future[None] = field(default_factory=Future)

    async def hold(self, application: str) -> None:
        self.caught.set_result(application)
        await asyncio.wrap_future(self.released)


class Tripwire:
    def __init__(self, postgres_port: int) -> None:
        self.postgres_port = postgres_port
        self.trap: Trap | None = None
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self._closed: Future[None] = Future()
        threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True).start()

    def close(self) -> None:
        self._closed.set_result(None)

    async def _serve(self) -> None:
        async with await asyncio.start_server(self._relay, sock=self._socket):
            await asyncio.wrap_future(self._closed)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, asyncio.CancelledError):
            answers, postgres = await asyncio.open_connection("127.0.0.1", self.postgres_port)
            answering = asyncio.create_task(_copy(answers, writer))
            try:
                await self._watch(reader, postgres, answers, answering)
            finally:
                answering.cancel()
                postgres.close()
        writer.close()

    async def _watch(
        self,
        client: asyncio.StreamReader,
        postgres: asyncio.StreamWriter,
        answers: asyncio.StreamReader,
        answering: asyncio.Task[None],
    ) -> None:
        application, matched = None, None
        while sent := await client.read(CHUNK_BYTES):
            if application is None and (named := APPLICATION_NAME.search(sent)):
                application = named[1].decode()
            if (trap := self.trap) and trap.marker.search(sent):
                matched = trap
            if sent.endswith(COMMIT) and trap and trap is matched:
                self.trap = None
                if trap.after_commit:
                    answering.cancel()
                    await asyncio.wait([answering])
                    postgres.write(sent)
                    while (answer := await answers.read(CHUNK_BYTES)) and COMMIT not in answer:
                        pass
                await trap.hold(application or "")
                return
            if sent.endswith((COMMIT, b"ROLLBACK\0")):
                matched = None
            postgres.write(sent)


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(CHUNK_BYTES):
            target.write(chunk)
    target.close()
