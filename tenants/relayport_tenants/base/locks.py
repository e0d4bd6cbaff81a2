"""Keeps a process that is frozen or cut off from holding on to its locks in Postgres.

Ending its session rolls its transaction back, so it can commit nothing when it wakes.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable
from psycopg.pq import TransactionStatus

from relayport_tenants.base.database import release_connection

logger = logging.getLogger("relayport.database")

FROZEN_AFTER = timedelta(seconds=10)
WAIT_SECONDS = 25
REPORT_SECONDS = 5
MAX_WAITING_THREADS = 32

# `idle_in_transaction_session_timeout` misses a client that froze while an answer was on its way:
# that session counts as active, and no `statement_timeout` interrupts it either.
_END_FROZEN = """
SELECT pid, application_name, pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
  AND xact_start IS NOT NULL AND wait_event_type = 'Client'
  AND state_change < clock_timestamp() - %s AND {}
"""
_HOLDS_LOCK = """pid IN (
    SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND (classid::bigint << 32 | objid::bigint) = %s
)"""


class LockBusy(Exception):
    """The lock's holder is at work and did not finish in time, or too many wait for it."""


class AdvisoryLock:
    """A lock that is held for one transaction, and taken from a holder that has frozen."""

    def __init__(self, name: str, key: int) -> None:
        self.name, self.key = name, key
        self._places = threading.BoundedSemaphore(MAX_WAITING_THREADS)
        self._first_in_line = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        with transaction.atomic():
            if self._take_if_free():
                yield
                return
        deadline = time.monotonic() + WAIT_SECONDS
        self._queue(deadline)
        is_waiting, report_at = True, time.monotonic() + REPORT_SECONDS
        try:
            while time.monotonic() < deadline:
                if time.monotonic() >= report_at:
                    logger.warning("Still waiting for the %s lock.", self.name)
                    report_at += REPORT_SECONDS
                _end_frozen(_HOLDS_LOCK, self.key)
                with transaction.atomic():
                    if self._take_within_a_second():
                        is_waiting = False
                        self._first_in_line.release()
                        yield
                        return
            raise LockBusy
        finally:
            if is_waiting:
                self._first_in_line.release()

    def _queue(self, deadline: float) -> None:
        """One thread of a process waits in Postgres. The others wait here, with no connection."""
        release_connection()
        if not self._places.acquire(blocking=False):
            raise LockBusy
        try:
            if not self._first_in_line.acquire(timeout=max(0, deadline - time.monotonic())):
                raise LockBusy
        finally:
            self._places.release()

    def _take_if_free(self) -> bool:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [self.key])
            return bool(cursor.fetchone()[0])

    def _take_within_a_second(self) -> bool:
        """A waiter that freezes thereby leaves Postgres's queue, rather than being next."""
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute("SET LOCAL lock_timeout = '1s'")
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [self.key])
                cursor.execute("SET LOCAL lock_timeout TO DEFAULT")
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
            return False
        return True


def limit_idle_time(execute: Callable[..., Any], *statement: Any) -> Any:
    """An execute wrapper: Postgres itself ends each transaction that is left idle for too long.

    It is set for each transaction, because PgBouncer would pass a session's setting on to others.
    """
    session = connection.connection
    if connection.in_atomic_block and session.info.transaction_status == TransactionStatus.IDLE:
        milliseconds = FROZEN_AFTER // timedelta(milliseconds=1)
        with connection.wrap_database_errors:
            session.execute(f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}")
    return execute(*statement)


def end_frozen_transactions(application_name: str) -> None:
    _end_frozen("application_name = %s", application_name)


def _end_frozen(condition: str, value: object) -> None:
    with connection.cursor() as cursor:
        # Within a transaction, Postgres would otherwise show the sessions as they first were.
        cursor.execute("SELECT pg_stat_clear_snapshot()")
        parameters: list[Any] = [FROZEN_AFTER, value]
        cursor.execute(_END_FROZEN.format(condition), parameters)
        for pid, name, _ended in cursor.fetchall():
            logger.warning("Ended Postgres session %s (%s): it froze in a transaction.", pid, name)
