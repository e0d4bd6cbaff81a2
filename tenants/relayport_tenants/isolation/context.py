"""Python's side of tenant scope: whose code is running, and how Postgres is told."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg.sql import quote

from relayport_tenants.base.django_internals import atomic_depth
from relayport_tenants.isolation.roles import TAKE_TOOL_ROLE
from relayport_tenants.models import Tenant

T = TypeVar("T")

TENANT_ID_SETTING = "relayport.tenant_id"
EXTERNAL_ID_SETTING = "relayport.external_id"
READ_ONLY = "SET LOCAL transaction_read_only = on;"


class OutOfScope(RuntimeError):
    """A statement was refused because it could not be held to its tenant."""


@dataclass(eq=False, slots=True)
class TenantScope:
    tenant: Tenant
    # The connection whose open transaction is in scope as a whole. A statement on any other
    # connection gets a transaction or savepoint of its own, which carries the scope.
    connection: psycopg.Connection[Any] | None = None
    # Whether those other statements may write. Nothing undoes them if the tool then fails.
    may_commit: bool = False
    has_committed: bool = False
    # The `atomic()` blocks that were open before the scope, as in a test.
    outer_blocks: int = 0
    # What is to be stored with the transaction. A rollback to a savepoint cuts the list back to
    # the length that it had there.
    pending: list[Any] = field(default_factory=list)
    savepoints: dict[str, int] = field(default_factory=dict)
    # Pooled connections that its code has used and no longer holds.
    released: set[psycopg.Connection[Any]] = field(default_factory=set)
    is_over: bool = False

    @property
    def commits_separately(self) -> bool:
        """Whether the code in scope has made, or is making, a change that no rollback undoes."""
        blocks = atomic_depth(connections[DEFAULT_DB_ALIAS])
        return self.may_commit and (self.has_committed or blocks > self.outer_blocks)


current_scope: ContextVar[TenantScope | None] = ContextVar("relayport_scope", default=None)
# Set by `as_owner`: the scope's code sees every table and row for now.
scope_is_lifted: ContextVar[bool] = ContextVar("relayport_scope_is_lifted", default=False)
# Set in a thread that was started in scope. If it outlives the scope it may be a worker that
# now serves other tenants, so its statements are refused.
ends_with_scope: ContextVar[bool] = ContextVar("relayport_ends_with_scope", default=False)


@contextmanager
def temporarily_set(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def entered(scope: TenantScope) -> Iterator[TenantScope]:
    """Make this the current scope for the block, and mark it as over afterwards."""
    outer, was_lifted = current_scope.set(scope), scope_is_lifted.set(False)
    try:
        yield scope
    finally:
        # The connection may go back to the pool, and from there to a task that is still running.
        scope.is_over, scope.connection = True, None
        scope_is_lifted.reset(was_lifted)
        current_scope.reset(outer)


def entering_sql(tenant: Tenant) -> str:
    """Each setting lasts for one transaction, so pooled connections carry nothing over."""
    return f"{TAKE_TOOL_ROLE}; {_settings_sql(str(tenant.pk), tenant.external_id)}"


def leaving_sql() -> str:
    return as_owner_sql() + _settings_sql("", "")


def as_owner_sql() -> str:
    assumed = connections[DEFAULT_DB_ALIAS].settings_dict["OPTIONS"].get("assume_role")
    return f"SET LOCAL ROLE {quote(assumed) if assumed else 'NONE'};"


def _settings_sql(tenant_id: str, external_id: str) -> str:
    return (
        f"SELECT set_config('{TENANT_ID_SETTING}', '{tenant_id}', true),"
        f" set_config('{EXTERNAL_ID_SETTING}', {quote(external_id)}, true);"
    )


def run_unguarded(connection: psycopg.Connection[Any], statements: str) -> None:
    """Our own statements, past the guard that the connection's usual cursors have."""
    psycopg.ClientCursor(connection).execute(statements)
