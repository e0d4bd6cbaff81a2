"""A bound on every wait for Postgres, kept by the client.

`statement_timeout` is enforced by the server, so it is no help when the server is frozen or the
network drops its packets, and TCP keepalive is answered by the kernel of a frozen server. A fixed
timeout would break migrations and exports. So when a connection stays silent, a second connection
asks Postgres whether it is working on the statement, and the wait goes on only while it is.
"""

import logging
import math
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver
from psycopg.abc import PQGen

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.psycopg_internals import (
    drain_pool_of,
    intercept_waits,
    on_silence,
    plain_wait,
    waits_are_intercepted,
)

logger = logging.getLogger("relayport.database")

T = TypeVar("T")

SILENCE_SECONDS: Setting[float] = Setting("RELAYPORT_DATABASE_SILENCE_SECONDS", 10.0)
# After a deadline: time for `statement_timeout` to be reported, or for an outcome to be stored.
GRACE_SECONDS = 1
CONNECT_SECONDS = 3
CHECKS_PER_SILENCE = 5
END_SESSION_SECONDS = 120

# A session that waits for its client, while the client waits for it, has lost its connection.
_WORKING = """
    SELECT pg_backend_pid(), coalesce(array_agg(pid), '{}'),
        coalesce(bool_or(query_start < now() - interval '1 second'), false)
    FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
        AND wait_event_type IS DISTINCT FROM 'Client'
"""
# After a failover another session may have the same pid, so the age must match as well.
_END_SESSION = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
        AND pid = %s AND abs(extract(epoch FROM now() - backend_start) - %s) < 3
"""


class NoAnswer(psycopg.OperationalError):
    """Postgres stayed silent, and the connection has been closed."""


@dataclass
class Bound:
    deadline: float
    gave_up: bool = False


_bound: ContextVar[Bound | None] = ContextVar("relayport_database_bound", default=None)
# Set from a failure to reach Postgres until a new connection succeeds.
postgres_was_down = threading.Event()


@contextmanager
def bounded_waits(deadline: float = math.inf) -> Iterator[None]:
    """Give up on a silent Postgres with any backend, and at the latest just after the deadline."""
    db = connections[DEFAULT_DB_ALIAS]
    configured = db.settings_dict
    if "connect_timeout" not in configured["OPTIONS"]:
        # A copy, because the host's other threads share the original.
        options = {**configured["OPTIONS"], "connect_timeout": CONNECT_SECONDS}
        db.settings_dict = {**configured, "OPTIONS": options}
    if db.connection is not None:
        watch(db.connection)
    bound = Bound(deadline)
    mark = _bound.set(bound)
    try:
        yield
    finally:
        bound.deadline = math.inf  # For a thread that took a copy of this context.
        _bound.reset(mark)
        db.settings_dict = configured


def is_out_of_time() -> bool:
    """Whether Postgres has left this call waiting so long that another try would be too late."""
    bound = _bound.get()
    return bool(bound and bound.gave_up and time.monotonic() + GRACE_SECONDS > bound.deadline)


@receiver(connection_created)
def _watch_new_connection(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if _bound.get() and connection.alias == DEFAULT_DB_ALIAS:
        watch(connection.connection)


def watch(connection: psycopg.Connection[Any], *, always: bool = False) -> None:
    """Unless `always`, only inside `bounded_waits`: a host's own queries are left as they are."""
    if not waits_are_intercepted(connection):
        intercept_waits(connection, _BoundedWait(connection, always))


class _BoundedWait:
    def __init__(self, connection: psycopg.Connection[Any], always: bool) -> None:
        self._connection = weakref.proxy(connection)
        self._wait = plain_wait(connection)
        self._always = always
        self._opened_at = time.monotonic()
        self._began_at = self._checked_at = self._silence = 0.0
        self._counted: _Activity | None = None

    def __call__(self, steps: PQGen[T], *args: Any, **kwargs: Any) -> T:
        if not (self._always or _bound.get()):
            return self._wait(self._connection, steps, *args, **kwargs)
        self._began_at = 0
        try:
            watched = on_silence(self._connection, steps, self._check)
            return self._wait(self._connection, watched, *args, **kwargs)
        except NoAnswer as error:
            logger.warning("%s", error)
            self._abandon()
            raise

    def _check(self, has_moved: bool) -> None:
        now = time.monotonic()
        self._began_at = self._began_at or now
        # Capped, so that a pause of our own process is not held against Postgres.
        self._silence = 0 if has_moved else self._silence + min(now - self._checked_at, 0.5)
        self._checked_at = now
        bound, allowed_silence = _bound.get(), SILENCE_SECONDS.value
        if bound and now > max(bound.deadline, self._began_at) + GRACE_SECONDS:
            raise NoAnswer("Postgres did not answer by the deadline.")
        if self._silence > allowed_silence / CHECKS_PER_SILENCE:
            activity = _recent_activity(self._connection, allowed_silence / CHECKS_PER_SILENCE)
            if activity is not self._counted and activity.includes(self._connection):
                self._silence, self._counted = 0, activity
        if self._silence > allowed_silence:
            raise NoAnswer(f"Postgres has not answered for {allowed_silence:g} s.")

    def _abandon(self) -> None:
        connection = self._connection
        session = (_parameters(connection), connection.info.backend_pid, self._opened_at)
        connection.pgconn.finish()
        postgres_was_down.set()
        if bound := _bound.get():
            bound.gave_up = True
        drain_pool_of(connection)  # Its idle connections would each take as long to prove dead.
        threading.Thread(target=_end_session, args=session, daemon=True).start()


@dataclass
class _Activity:
    """What Postgres was working on. It shows nothing until the answer has come."""

    # Until the answer comes, the latest that it can.
    answered_at: float = field(default_factory=lambda: time.monotonic() + 2 * CONNECT_SECONDS)
    pids: frozenset[int] = frozenset()
    may_be_any: bool = False

    def includes(self, connection: psycopg.Connection[Any]) -> bool:
        return self.may_be_any or connection.info.backend_pid in self.pids

    def fetch(self, parameters: dict[str, Any]) -> None:
        try:
            with _second_connection(parameters) as connection:
                [(own_pid, pids, has_long_statement)] = connection.execute(_WORKING)
                self.pids = frozenset(pids)
                # PgBouncer makes up the pids that its clients see.
                self.may_be_any = has_long_statement and own_pid != connection.info.backend_pid
        except (NoAnswer, psycopg.errors.ConnectionTimeout):
            pass
        except psycopg.Error as error:
            # A server that is full or shutting down still finishes the statements that it has.
            logger.warning("Still waiting for Postgres, which refuses new connections: %s", error)
            self.may_be_any = True
        finally:
            self.answered_at = time.monotonic()


_activities: dict[str, _Activity] = {}


def _recent_activity(connection: psycopg.Connection[Any], seconds: float) -> _Activity:
    """Shared by a process's threads, so that many long waits cost only one more connection."""
    info = connection.info
    server = f"{info.user}@{info.host}/{info.hostaddr}:{info.port}/{info.dbname}"
    latest = _activities.get(server)
    if latest and time.monotonic() < latest.answered_at + seconds:
        return latest
    _activities[server] = fresh = _Activity()
    threading.Thread(target=fresh.fetch, args=[_parameters(connection)], daemon=True).start()
    return fresh


_one_at_a_time = threading.Lock()


def _end_session(parameters: dict[str, Any], pid: int, opened_at: float) -> None:
    """If Postgres never hears that we have left, the session keeps its locks for hours."""
    give_up_at = time.monotonic() + END_SESSION_SECONDS
    while time.monotonic() < give_up_at:
        with _one_at_a_time, suppress(psycopg.Error):
            if time.monotonic() < give_up_at:
                with _second_connection(parameters) as connection:
                    connection.execute(_END_SESSION, [pid, time.monotonic() - opened_at])
            return
        time.sleep(CONNECT_SECONDS)


def _parameters(connection: psycopg.Connection[Any]) -> dict[str, Any]:
    """Those that lead to the very server that this connection is on."""
    return {
        **connection.info.get_parameters(),
        "password": connection.info.password or None,
        "connect_timeout": CONNECT_SECONDS,
    }


@contextmanager
def _second_connection(parameters: dict[str, Any]) -> Iterator[psycopg.Connection[Any]]:
    with closing(psycopg.connect(**parameters, autocommit=True)) as connection:
        wait, deadline = plain_wait(connection), time.monotonic() + CONNECT_SECONDS

        def check(has_moved: bool) -> None:
            if time.monotonic() > deadline:
                raise NoAnswer

        intercept_waits(
            connection, lambda steps: wait(connection, on_silence(connection, steps, check))
        )
        yield connection
