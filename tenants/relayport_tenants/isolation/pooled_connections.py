"""Code that holds no transaction gives its pooled connection back between statements.

A tool that reads one row and then waits on another system would otherwise keep a connection for
the whole wait, and enough of them would leave none for other tenants.
"""

import re
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import psycopg
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.pq import TransactionStatus

from relayport_tenants.base.django_internals import close_after_request
from relayport_tenants.base.psycopg_internals import discard_when_returned
from relayport_tenants.isolation.context import TenantScope

_cursors: WeakKeyDictionary[psycopg.Connection[Any], WeakSet[Any]] = WeakKeyDictionary()
_with_session_state: WeakSet[psycopg.Connection[Any]] = WeakSet()

_OUTLASTS_TRANSACTION = re.compile(
    r"create\s+(?:\w+\s+){0,2}temp(?:orary)?\s|into\s+temp(?:orary)?\s|pg_temp\.|advisory_lock"
    r"|^\s*set\s+(?!local|constraints|transaction|\s)"
)


def track_session_state(connection: psycopg.Connection[Any], alias: str, sql: str) -> None:
    """A temporary table, session lock or setting stays with its tool, and reaches no later one."""
    if _OUTLASTS_TRANSACTION.search(sql.lower()):
        _with_session_state.add(connection)
        close_after_request(connections[alias])
        discard_when_returned(connection)


def track_cursor(cursor: Any) -> None:
    _cursors.setdefault(cursor.connection, WeakSet()).add(cursor)


def has_open_cursor(db: BaseDatabaseWrapper, *, named: bool = False) -> bool:
    kind: Any = psycopg.ServerCursor if named else psycopg.Cursor
    return any(isinstance(c, kind) and not c.closed for c in _cursors.get(db.connection, ()))


def release_soon(db: BaseDatabaseWrapper, scope: TenantScope) -> None:
    """Now, or when the `atomic()` block around this statement has committed."""

    def release() -> None:
        raw = db.connection
        if not raw or db.in_atomic_block or raw in _with_session_state or has_open_cursor(db):
            return
        if raw.pgconn.transaction_status == TransactionStatus.IDLE:
            scope.released.add(raw)
            db.close()

    if not getattr(db, "pool", None):
        return
    if db.in_atomic_block:
        db.on_commit(release)
    elif db.autocommit:
        release()
