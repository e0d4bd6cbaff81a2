"""Releases pooled connections early, and reconnects after Postgres has restarted."""

import select
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from django.db import InterfaceError, OperationalError, connection
from psycopg.pq import TransactionStatus
from psycopg_pool import PoolTimeout

from relayport_tenants.base.database_waits import is_out_of_time, postgres_was_down

T = TypeVar("T")

PROBE_SECONDS = 2
_CONNECTION_LOST = ("08", "57P")
# Postgres ended a session that stayed too long in a transaction. Django raises `InternalError`.
_SESSION_TIMED_OUT = ("25P03", "25P04")


def release_connection() -> None:
    """Hand a pooled connection back before waiting on something else."""
    if getattr(connection, "pool", None) and not connection.in_atomic_block:
        connection.close()


def is_closed_by_server(raw: psycopg.Connection[Any]) -> bool:
    """A connection that awaits no answer is readable only if the server has closed it."""
    poll = select.poll()
    try:
        poll.register(raw.fileno(), select.POLLIN)
    except psycopg.OperationalError:
        return True
    return bool(poll.poll(0)) and raw.pgconn.transaction_status != TransactionStatus.ACTIVE


def is_connection_error(error: BaseException) -> bool:
    sqlstate = getattr(error.__cause__, "sqlstate", None)
    if sqlstate in _SESSION_TIMED_OUT:
        return True
    return isinstance(error, OperationalError | InterfaceError) and (
        sqlstate is None or sqlstate.startswith(_CONNECTION_LOST)
    )


def on_live_connection(operation: Callable[[], T]) -> T:
    """Run something that is safe to repeat, on a new connection if the first one proves dead.

    Without this, a restart of Postgres would fail one call for each pooled connection.
    """
    if postgres_was_down.is_set():
        _reconnect()
    try:
        return operation()
    except (OperationalError, InterfaceError) as error:
        if (
            connection.in_atomic_block
            or not is_connection_error(error)
            or _is_pool_exhausted(error)
        ):
            raise
    connection.close()
    _reconnect()
    return operation()


def _is_pool_exhausted(error: BaseException) -> bool:
    """A pool also times out while Postgres is down, but then it has lost its connections."""
    if not isinstance(error.__cause__, PoolTimeout):
        return False
    pool = connection.pool  # type: ignore[attr-defined]
    return pool.get_stats()["pool_size"] >= pool.max_size


def _reconnect() -> None:
    if is_out_of_time():
        raise OperationalError("Postgres did not answer by the deadline.")
    # Connecting directly fails at once while Postgres is down; the pool would wait out its timeout.
    postgres_was_down.set()
    parameters: dict[str, Any] = connection.get_connection_params()
    parameters["connect_timeout"] = PROBE_SECONDS
    with connection.wrap_database_errors:
        psycopg.connect(**parameters).close()
    if postgres_was_down.is_set():
        postgres_was_down.clear()
        if pool := getattr(connection, "pool", None):
            pool.drain()
