"""A process's pool of connections. It grows while some of them are held for long."""

import threading
import time
from collections.abc import Callable
from typing import Any

import psycopg
from django.db import connection
from psycopg_pool import ConnectionPool, PoolTimeout

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.database import is_closed_by_server
from relayport_tenants.base.database_waits import postgres_was_down

# The connections to Postgres that one web or delivery process opens for work that is not slow.
POOL_SIZE: Setting[int] = Setting("RELAYPORT_DATABASE_POOL_SIZE", 24)

KEPT_OPEN = 2
WAIT_SECONDS = 3
SLOW_SECONDS = 0.5
# The pool backs off without bound. Giving up early lets the next request try at once.
RECONNECT_SECONDS = 1

_borrowed_at: dict[psycopg.Connection[Any], float] = {}
_may_grow = threading.Event()


def use_connection_pool(*, may_grow: bool = True) -> None:
    """For a process with many threads. The pool opens on first use, so a fork may come between."""
    if may_grow:
        _may_grow.set()
    connection.close()
    connection.settings_dict["OPTIONS"]["pool"] = {
        "min_size": min(KEPT_OPEN, POOL_SIZE.value),
        "max_size": POOL_SIZE.value,
        # `borrow` waits in steps, to see in between whether the pool should grow.
        "timeout": WAIT_SECONDS / 3,
        "reconnect_timeout": RECONNECT_SECONDS,
    }


def borrow(
    pool: ConnectionPool, take: Callable[[], psycopg.Connection[Any]]
) -> psycopg.Connection[Any]:
    """Passes over connections that the server has closed, without a round trip."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        if _may_grow.is_set() and max(len(_borrowed_at) + 1, pool.max_size) > POOL_SIZE.value:
            _fit_size(pool)
        try:
            taken = take()
        except PoolTimeout:
            if time.monotonic() < deadline:
                continue
            if postgres_was_down.is_set() and len(_borrowed_at) < pool.max_size:
                # A PoolTimeout would tell the caller that we are busy, not that Postgres is down.
                raise psycopg.OperationalError("Postgres accepts no connection.") from None
            raise
        if not is_closed_by_server(taken):
            _borrowed_at[taken] = time.monotonic()
            return taken
        taken.close()
        pool.putconn(taken)


def give_back(taken: psycopg.Connection[Any]) -> None:
    _borrowed_at.pop(taken, None)


def _fit_size(pool: ConnectionPool) -> None:
    """Keep a third of the usual size free of slow work, within twice that size.

    A stuck thread cannot be made to return its connection. Once Postgres has ended that session
    it costs the server nothing, so it is replaced without counting.
    """
    size, slow_since = POOL_SIZE.value, time.monotonic() - SLOW_SECONDS
    slow = [each for each, since in _borrowed_at.copy().items() if since < slow_since]
    ended = sum(map(is_closed_by_server, slow))
    wanted = min(max(size, len(slow) - ended + size // 3), 2 * size) + ended
    if wanted != pool.max_size:
        pool.resize(pool.min_size, wanted)
