"""Reads a request's body before any view runs, and gives up on a client that is too slow.

The web server's `wsgi.input.read` has no timeout and cannot be interrupted. So a second thread
reads, and the request's own thread stays free to answer 408. That answer closes the connection,
which ends the read.
"""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from typing import IO
from wsgiref.types import InputStream, WSGIEnvironment

from django.utils.translation import gettext_lazy as _

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.errors import BodyTooLarge, MalformedRequest, RateLimited
from relayport_tools.contract import MAX_BODY_BYTES
from relayport_tools.pipeline.in_flight import THREADS, InFlight

# The time for a request's headers, and for each block of its body.
SLOW_CLIENT_SECONDS: Setting[float] = Setting("RELAYPORT_SLOW_CLIENT_SECONDS", 7.0)
BLOCK_BYTES = 8 * 1024
MAX_UPLOAD_BYTES = 64 * 2**20
IN_MEMORY_BYTES = 2**18
# A body that takes longer counts as slow. Only a share of the threads may wait for those.
QUICK_SECONDS = 1


class BodyTooSlow(MalformedRequest):
    status = 408

    def __init__(self) -> None:
        super().__init__(_("The body arrived too slowly."))


class _SlowBodies(InFlight):
    def _is_full(self, holder: object) -> bool:
        return self._taken.total() >= max(self._cap.value // 5, 1)


_SLOW_BODIES = _SlowBodies(THREADS)
# Twice, because a reader ends a moment after the request that it served.
_readers = ThreadPoolExecutor(2 * THREADS.value, "body-reader")


class _Reading:
    def __init__(self, source: InputStream, target: IO[bytes], limit: int) -> None:
        self._source, self._target, self._limit = source, target, limit
        self.size = 0
        self.moved_at = time.monotonic()
        self.fault: Exception | None = None
        self.is_abandoned = False
        self.ended = threading.Lock()
        self.ended.acquire()

    def run(self) -> None:
        try:
            while self.size < self._limit and not self.is_abandoned:
                block = self._source.read(min(BLOCK_BYTES, self._limit - self.size))
                if not block:
                    break
                self._target.write(block)
                self.size += len(block)
                self.moved_at = time.monotonic()
        except Exception as fault:
            self.fault = fault
        finally:
            self.ended.release()

    def wait(self) -> None:
        patience = SLOW_CLIENT_SECONDS.value
        if self.ended.acquire(timeout=min(QUICK_SECONDS, patience)):
            return
        with suppress(RateLimited), _SLOW_BODIES.slot():
            while (left := self.moved_at + patience - time.monotonic()) > 0:
                if self.ended.acquire(timeout=left):
                    return
        self.is_abandoned = True
        raise BodyTooSlow


def receive_body(environ: WSGIEnvironment, *, is_upload: bool) -> None:
    """Replace `wsgi.input` with a copy. A view that takes no upload refuses a long body itself."""
    length = environ.get("CONTENT_LENGTH", "")
    declared = int(length) if length.isdecimal() else None
    if not declared and "HTTP_TRANSFER_ENCODING" not in environ:
        return
    limit = (MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES) + 1
    if is_upload and declared and declared > MAX_UPLOAD_BYTES:
        raise _too_large()
    expected = min(declared or limit, limit)
    is_small = expected <= IN_MEMORY_BYTES or not is_upload
    body: IO[bytes] = BytesIO() if is_small else tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
    reading = _Reading(environ["wsgi.input"], body, expected)
    environ["wsgi.input"] = body
    _readers.submit(reading.run)
    reading.wait()
    if reading.fault:
        raise reading.fault
    if declared and reading.size < expected:
        raise MalformedRequest(_("The body was cut off."))
    if is_upload and reading.size > MAX_UPLOAD_BYTES:
        raise _too_large()
    # Django takes a body of unknown length for an empty one.
    environ["CONTENT_LENGTH"] = str(reading.size)
    body.seek(0)


def _too_large() -> BodyTooLarge:
    message = _("A request body may have at most %(limit)d MB.")
    return BodyTooLarge(message % {"limit": MAX_UPLOAD_BYTES // 2**20})
