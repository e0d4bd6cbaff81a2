"""Everything that we do to psycopg and psycopg_pool by a name that they do not document.

Each function says why there is no public way. tests/tenants/base/test_internals.py fails when a
release changes what one of them relies on. Tenant scope's cursor classes are not here, because
`cursor_factory` and `server_cursor_factory` are public.
"""

import select
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import errors, generators, pq
from psycopg.abc import PQGen
from psycopg.waiting import Wait

T = TypeVar("T")

_FAILED = pq.ExecStatus.FATAL_ERROR
# The compiled builds of psycopg 3.2 report a socket as ready when the wait for it has timed out.
_READY_MAY_BE_FALSE = psycopg.__version__.startswith("3.2.")


def round_trip(db: BaseDatabaseWrapper, statements: str, *values: object) -> bytes:
    """Send several statements in one message, and return the first value that they select.

    The value is text, and empty if it is null or there is none. A client-side cursor could do the
    same, but every call does this twice, and a cursor's set-up is a large part of what a call
    costs in Python. So this takes the steps of `Cursor.execute` itself: the connection's lock,
    psycopg's generator that reads the results, and its mapping of a result to an exception.
    """
    db.ensure_connection()
    connection = db.connection
    with db.wrap_database_errors, connection.lock:
        quote = pq.Escaping(connection.pgconn).escape_literal
        literals = [
            b"NULL" if each is None else quote(each if type(each) is bytes else str(each).encode())
            for each in values
        ]
        connection.pgconn.send_query(statements.encode() % tuple(literals))
        results = connection.wait(generators.execute(connection.pgconn))
        for result in results:
            if result.status == _FAILED:
                raise errors.error_from_result(result)
        return next((result.get_value(0, 0) for result in results if result.ntuples), None) or b""


def intercept_commit(
    connection: psycopg.Connection[Any],
    commit: Callable[[psycopg.Connection[Any], Callable[[], None]], None],
) -> None:
    """Have `connection.commit()` call `commit` with the connection and the original method.

    That method uses no cursor, so a cursor class does not see it. Django makes the connection, so
    we cannot choose its class, and replace the method on the instance.
    """
    connection.commit = partial(commit, connection, connection.commit)  # type: ignore[method-assign]


def intercept_waits(connection: psycopg.Connection[Any], wait: Callable[..., Any]) -> None:
    """Have `wait` do all of this connection's waiting, which it may pass on to `plain_wait`.

    psycopg has no client-side timeout for a statement. But every query, commit and copy waits for
    the server in one method, `Connection.wait`, which we replace on the instance.
    """
    connection.wait = wait  # type: ignore[method-assign]


def waits_are_intercepted(connection: psycopg.Connection[Any]) -> bool:
    return "wait" in vars(connection)


def plain_wait(connection: psycopg.Connection[Any]) -> Callable[..., Any]:
    """psycopg's own way to wait. It takes the connection and then the operation's generator."""
    return type(connection).wait


def _is_ready(connection: psycopg.Connection[Any], wanted: int) -> bool:
    poll = select.poll()
    events = (select.POLLIN if wanted & Wait.R else 0) | (select.POLLOUT if wanted & Wait.W else 0)
    poll.register(connection.pgconn.socket, events)
    return bool(poll.poll(0))


def on_silence(
    connection: psycopg.Connection[Any], steps: PQGen[T], check: Callable[[bool], None]
) -> PQGen[T]:
    """Call `check` whenever the server is silent, saying whether it has spoken since the last call.

    psycopg runs each operation as a generator, and resumes it ten times a second, with 0 if the
    socket is not ready. An exception from `check` ends the wait.
    """
    try:
        wanted, has_moved = next(steps), True
        while True:
            ready = yield wanted
            if ready and (not _READY_MAY_BE_FALSE or _is_ready(connection, wanted)):
                has_moved = True
            else:
                check(has_moved)
                has_moved = False
            wanted = steps.send(ready)
    except StopIteration as end:
        return end.value


def discard_when_returned(connection: psycopg.Connection[Any]) -> None:
    """Have the pool replace this connection when it gets it back, though it is open and idle.

    The public way is to close it first, but its borrower is still using it. So we say that its
    lifetime is over, which the pool checks on every return.
    """
    connection._expire_at = 0


def drain_pool_of(connection: psycopg.Connection[Any]) -> None:
    """Replace all connections of the pool that lent this one, if any did.

    The caller may be in the middle of a wait, with nothing at hand but the connection, and a pool
    marks its connections only by a private attribute.
    """
    if pool := getattr(connection, "_pool", None):
        pool.drain()
