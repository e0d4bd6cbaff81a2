"""Code that holds no transaction gives its pooled connection back between statements.

A tool that reads one row and then waits on another system would otherwise keep a connection for
the whole wait, and enough of them would leave none for other tenants.
"""

from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper

from relayport_tenants.isolation.context import Scope

_cursors: WeakKeyDictionary[psycopg.Connection[Any], WeakSet[Any]] = WeakKeyDictionary()


def note_cursor(cursor: Any) -> None:
    _cursors.setdefault(cursor.connection, WeakSet()).add(cursor)


def has_open_cursor(db: BaseDatabaseWrapper, *, named: bool = False) -> bool:
    kind = psycopg.ServerCursor if named else object
    return any(isinstance(c, kind) and not c.closed for c in _cursors.get(db.connection, ()))


def give_back_soon(db: BaseDatabaseWrapper, scope: Scope) -> None:
    """Now, or when the `atomic()` block around this statement has committed."""

    def give_back() -> None:
        if db.connection and not db.in_atomic_block and not has_open_cursor(db):
            scope.given_back.add(db.connection)
            db.close()

    if not getattr(db, "pool", None):
        return
    if db.in_atomic_block:
        db.on_commit(give_back)
    elif db.autocommit:
        give_back()
