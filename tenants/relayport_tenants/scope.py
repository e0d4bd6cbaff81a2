"""Tenant scope: the unprivileged role and the tenant id that row security goes by."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, models, transaction

from relayport_tenants.models import Tenant
from relayport_tenants.roles import tool_role

TENANT_ID_SETTING = "relayport.tenant_id"
EXTERNAL_ID_SETTING = "relayport.external_id"

# Each setting lasts for the current transaction only, so pooled connections carry nothing over.
_SET_SCOPE = (
    f"SELECT set_config('{TENANT_ID_SETTING}', %s, true),"
    f" set_config('{EXTERNAL_ID_SETTING}', %s, true), set_config('role', %s, true)"
)
LEAVE_SCOPE = (
    f"SELECT set_config('role', 'none', true), set_config('{TENANT_ID_SETTING}', '', true),"
    f" set_config('{EXTERNAL_ID_SETTING}', '', true)"
)

_current: ContextVar[Tenant | None] = ContextVar("relayport_tenant", default=None)


def current_tenant() -> Tenant | None:
    """The tenant whose scope this code runs in."""
    return _current.get()


@contextmanager
def marked_scope(tenant: Tenant) -> Iterator[None]:
    """Python's side of the scope, for a caller that sends Postgres's side itself."""
    if _current.get() is not None:
        # The inner settings would outlive the inner block and widen the outer one.
        raise RuntimeError("Tenant scopes cannot be nested.")
    mark = _current.set(tenant)
    try:
        yield
    finally:
        _current.reset(mark)


def set_scope(tenant: Tenant) -> None:
    """Postgres's side of the scope, until the current transaction ends."""
    # Not through Django's cursor: execute wrappers call this.
    with connection.wrap_database_errors:
        values = [str(tenant.pk), tenant.external_id, tool_role(connection)]
        connection.connection.execute(_SET_SCOPE, values)


@contextmanager
def tenant_scope(tenant: Tenant, *, read_only: bool = False) -> Iterator[None]:
    """An atomic block in which only this tenant's rows exist."""
    with marked_scope(tenant), transaction.atomic(), connection.cursor() as cursor:
        set_scope(tenant)
        if read_only:
            cursor.execute("SET LOCAL transaction_read_only = on")
        yield
        if read_only:
            transaction.set_rollback(True)
        elif not connection.needs_rollback:
            cursor.execute(LEAVE_SCOPE)


@contextmanager
def as_owner(tenant: Tenant) -> Iterator[None]:
    """Step out of `tenant_scope` to write one of our own tables."""
    with transaction.atomic():
        connection.connection.execute(LEAVE_SCOPE)
        yield
        set_scope(tenant)


@contextmanager
def scope_per_statement(tenant: Tenant) -> Iterator[None]:
    """Tenant scope for code that waits on other systems and so must not hold a transaction."""

    def scoped(execute: Callable[..., Any], *statement: Any) -> Any:
        with transaction.atomic(savepoint=False):
            set_scope(tenant)
            return execute(*statement)

    # Only under a test is there a transaction around us. A failed statement must not spoil it.
    savepoint = transaction.savepoint() if connection.in_atomic_block else None
    try:
        with marked_scope(tenant), connection.execute_wrapper(scoped):
            yield
    finally:
        if savepoint and connection.needs_rollback:
            transaction.set_rollback(False)
            transaction.savepoint_rollback(savepoint)
        if connection.in_atomic_block and not connection.needs_rollback:
            connection.connection.execute(LEAVE_SCOPE)


def current_tenant_id() -> int | None:
    """Vendors' migrations name this function by its path, so it must stay here."""
    tenant = _current.get()
    return tenant.pk if tenant else None


class TenantOwnedModel(models.Model):
    """A row that belongs to one tenant: by default, the one in scope.

    Its migration must also run `TenantOwned("<model>")`, or tools cannot read the table at all.
    """

    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="+", default=current_tenant_id, editable=False
    )

    class Meta:
        abstract = True
