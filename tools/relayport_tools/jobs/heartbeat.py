"""The thread beside a running job: it renews the lease, shows progress and stops the work."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DatabaseError, InterfaceError, connection
from django.db.models.functions import Now

from relayport_tenants.base.database_waits import bounded_waits
from relayport_tenants.base.encoding import UNSTORABLE
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import end_transaction, lease_duration
from relayport_tools.pipeline.sensitive import secrets_of
from relayport_tools.pipeline.state import CallState

BEAT_SECONDS = 0.5
MAX_PROGRESS_MESSAGE_LENGTH = 300
STOP_SIGNAL = signal.SIGUSR2


class Stopped(BaseException):
    """Raised inside a job's own code. Not an `Exception`, so that the code does not catch it."""


class Heartbeat:
    """Uses a connection of its own, so that what it writes is seen while the work is not."""

    def __init__(self, job: Job, state: CallState, *, in_outer_transaction: bool) -> None:
        self._job = job
        self._call = call = state.call
        self._secrets = secrets_of(state.tool, state.envelope.arguments)
        self._makes_secrets = state.known_tool.has_sensitive_results
        self._progress: dict[str, Any] = {}
        self._must_stop = False
        self._is_stoppable = False
        self._is_over = False
        self._beat_now = threading.Event()
        self._has_beaten = threading.Event()
        self._thread = threading.Thread(target=self._beat_until_stopped, daemon=True)
        self._in_outer_transaction = in_outer_transaction
        self._can_signal = threading.current_thread() is threading.main_thread()
        call.on_progress = self._note_progress

    def __enter__(self) -> "Heartbeat":
        if not self._in_outer_transaction:
            if self._can_signal:
                self._earlier_handler = signal.signal(STOP_SIGNAL, self._stop_if_due)
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_over = True
        self._beat_now.set()
        if not self._in_outer_transaction:
            self._thread.join()
            if self._can_signal:
                signal.signal(STOP_SIGNAL, self._earlier_handler)

    def watch_transaction(self) -> None:
        """Record the work's transaction before it locks a row, so that a takeover can end it."""
        if self._in_outer_transaction:
            return
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid(), transaction_timestamp()")
            self._job.backend_pid, self._job.transaction_started_at = cursor.fetchone()
        self._beat_now.set()
        if not self._has_beaten.wait(lease_duration().total_seconds()):
            raise InterfaceError("The job's second connection does not answer.")

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        self._is_stoppable = True
        try:
            self._stop_if_due()
            yield
        finally:
            self._is_stoppable = False

    def _stop_if_due(self, *signal_details: object) -> None:
        if self._must_stop and self._is_stoppable:
            self._is_stoppable = False
            raise Stopped

    def _note_progress(self, fraction: float, message: str) -> None:
        if self._makes_secrets and message:
            self._secrets.find_in_callers()
        message = UNSTORABLE.sub("", self._secrets.hide(str(message))[:MAX_PROGRESS_MESSAGE_LENGTH])
        self._progress = {"progress": int(fraction * 100), "progress_message": message}
        self._stop_if_due()

    def _beat_until_stopped(self) -> None:
        while not self._is_over:
            try:
                with bounded_waits():
                    self._beat()
            except (DatabaseError, InterfaceError):
                connection.close()
            self._beat_now.wait(BEAT_SECONDS)
            self._beat_now.clear()
        connection.close()

    def _beat(self) -> None:
        job, backend_pid = self._job, self._job.backend_pid
        is_ours = self._call.seconds_left > 0 and job.this_attempt().filter(
            status=Job.Status.RUNNING
        ).update(
            lease_until=Now() + lease_duration(),
            backend_pid=backend_pid,
            transaction_started_at=job.transaction_started_at,
            **self._progress,
        )
        self._must_stop = not is_ours
        if backend_pid:
            self._has_beaten.set()
        if self._must_stop and self._is_stoppable:
            if self._can_signal:
                signal.pthread_kill(threading.main_thread().ident or 0, STOP_SIGNAL)
            end_transaction(job)
