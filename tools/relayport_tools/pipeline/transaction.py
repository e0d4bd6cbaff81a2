"""A call's transaction, in two round trips: one before the tool and one after.

Round trips are what a call costs, so each sends several statements, `BEGIN` and `COMMIT` among
them. The SQL functions only fetch and store; every decision is made in Python.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connections
from django.db import transaction as django_transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from relayport_events.outbox import PendingEvent, events_json, wake_deliveries
from relayport_tenants.audit.changes import Staff
from relayport_tenants.database import on_live_connection
from relayport_tenants.roles import tool_role
from relayport_tenants.scope import LEAVE_SCOPE, marked_scope
from relayport_tenants.secrets import hash_secret
from relayport_tools.calls import Call
from relayport_tools.definitions import Runs, Tool
from relayport_tools.pipeline.deadline import DeadlineKeeper, milliseconds_until
from relayport_tools.pipeline.found import Found
from relayport_tools.pipeline.permissions import must_ask_the_host
from relayport_tools.pipeline.round_trip import round_trip
from relayport_tools.pipeline.state import UNSTORABLE, CallState

# A key is looked up after its lock is taken, which only works if each statement sees fresh data.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED;"
_OPEN = "SET LOCAL statement_timeout = %s; SELECT relayport_open_call(%s, %s, %s, %s, %s, %s);"
_SAVEPOINT = "SAVEPOINT relayport_tool;"
_READ_ONLY = "SET LOCAL transaction_read_only = on;"
# Django defers foreign keys; a broken one must surface while the savepoint can still undo it.
_KEEP = "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL ROLE NONE;"
_UNDO = "ROLLBACK TO relayport_tool;"
_CLOSE = "SELECT relayport_close_call(%s, %s, %s, %s);"
_COMMIT = "COMMIT"
_TIDY_UP = f"SET CONSTRAINTS ALL DEFERRED; SET LOCAL statement_timeout TO DEFAULT; {LEAVE_SCOPE}"

# Postgres ends the transaction of a tool that is stuck in Python, which frees its key and locks.
_STUCK_AFTER_DEADLINE_MS = 1000


class CallTransaction:
    found: Found

    def __init__(self, state: CallState) -> None:
        self._state = state
        self._db: BaseDatabaseWrapper = connections[DEFAULT_DB_ALIAS]
        # Inside a test's or a host view's transaction, a savepoint stands in for ours.
        self._is_nested = self._db.in_atomic_block
        self._has_savepoint = False
        self._opened_at = time.monotonic()
        self._earlier_hooks = len(self._db.run_on_commit)

    @classmethod
    @contextmanager
    def open(cls, state: CallState) -> Iterator["CallTransaction"]:
        """Fetch the caller, the tool's switch and the key. An exception rolls everything back."""
        transaction = cls(state)
        with on_live_connection(transaction._begin):
            yield transaction
            if transaction._is_nested:
                round_trip(transaction._db, _TIDY_UP)

    def _begin(self) -> ExitStack:
        state, credential = self._state, self._state.request.credential
        state.find_tool()
        tool = state.tool
        timeout_ms = milliseconds_until(state.deadline)
        statements = _OPEN
        if tool and tool.runs is Runs.IN_SCOPE and not must_ask_the_host(tool):
            statements += _scope_for(tool)
        with ExitStack() as stack:
            stack.enter_context(django_transaction.atomic())
            if not self._is_nested:
                # Or psycopg would spend a round trip on a BEGIN of its own.
                with self._db.wrap_database_errors:
                    self._db.connection.autocommit = True
                statements = _BEGIN + statements
            found = round_trip(
                self._db,
                statements,
                timeout_ms,
                UNSTORABLE.sub("\ufffd", state.request.tenant_slug),
                None if isinstance(credential, Staff) else hash_secret(credential),
                tool and tool.name,
                (state.actor and state.actor.id) or None,
                state.write_key or None,
                None if self._is_nested else timeout_ms + _STUCK_AFTER_DEADLINE_MS,
            )
            self.found = Found.from_json(found)
            self._has_savepoint = _SAVEPOINT in statements
            return stack.pop_all()

    @contextmanager
    def running(self, call: Call, tool: Tool) -> Iterator[None]:
        """Where the tool's own code runs: in a savepoint, in tenant scope, under the deadline."""
        in_scope = tool.runs is Runs.IN_SCOPE
        if not self._has_savepoint:
            round_trip(self._db, _scope_for(tool) if in_scope else _SAVEPOINT)
            self._has_savepoint = True
        with self._db.execute_wrapper(DeadlineKeeper(call, self._opened_at)):
            if in_scope:
                with marked_scope(call.tenant):
                    yield
            else:
                yield
        if self._db.needs_rollback:
            raise RuntimeError("The tool returned a result from a transaction that had failed.")

    def commit(
        self,
        entry: dict[str, Any],
        key: dict[str, Any] | None = None,
        events: Sequence[PendingEvent] = (),
        *,
        keep_changes: bool = False,
    ) -> None:
        db = self._db
        if keep_changes:
            statements = _KEEP
            # A hook that fails must not turn a committed write into an error.
            hooks = db.run_on_commit[self._earlier_hooks :]
            db.run_on_commit[self._earlier_hooks :] = [(*hook[:2], True) for hook in hooks]  # type: ignore[misc]
        else:
            statements = _UNDO if self._has_savepoint else ""
            del db.run_on_commit[self._earlier_hooks :]
            db.needs_rollback = False
        statements += _CLOSE if self._is_nested else _CLOSE + _COMMIT
        _close(db, statements, entry, key, events, self._state.grant.last_use_is_stale)


def store(
    entry: dict[str, Any], events: Sequence[PendingEvent] = (), *, touch_token: bool = False
) -> None:
    """Store an audit entry and its events, in the current transaction if there is one."""
    _close(connections[DEFAULT_DB_ALIAS], _CLOSE, entry, None, events, touch_token)


def _close(
    db: BaseDatabaseWrapper,
    statements: str,
    entry: dict[str, Any],
    key: dict[str, Any] | None,
    events: Sequence[PendingEvent],
    touch_token: bool,
) -> None:
    to_wake = round_trip(
        db,
        statements,
        orjson.dumps(entry),
        orjson.dumps(key) if key else None,
        events_json(events) if events else None,
        touch_token,
    )
    if to_wake and (endpoints := orjson.loads(to_wake)):
        db.on_commit(lambda: wake_deliveries(endpoints))


def _scope_for(tool: Tool) -> str:
    scope = f"{_SAVEPOINT} SET LOCAL ROLE {tool_role(connections[DEFAULT_DB_ALIAS])};"
    return scope if tool.is_write else scope + _READ_ONLY
