"""One query of our own past row security, from inside tenant scope."""

from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import connections

from relayport_tenants.isolation.context import as_owner_sql, current_scope, scope_is_lifted
from relayport_tenants.isolation.roles import TAKE_TOOL_ROLE
from relayport_tenants.scope import as_owner


def read_as_owner(using: str, sql: str, parameters: Sequence[Any]) -> list[Any]:
    """The first column of each row. The query itself must keep to the tenant.

    It takes finished SQL and not a queryset, so that no Python of the vendor's runs meanwhile.
    """
    db, scope = connections[using], current_scope.get()
    if (
        not scope
        or scope_is_lifted.get()
        or not db.connection
        or scope.connection is not db.connection
    ):
        with as_owner(), db.cursor() as cursor:
            cursor.execute(sql, parameters)
            return [row[0] for row in cursor.fetchall()]
    # One round trip, where `as_owner` takes five. If the query fails, the transaction accepts
    # nothing but a rollback, and that undoes the change of role too.
    with db.wrap_database_errors, psycopg.ClientCursor(scope.connection) as raw:
        raw.execute(f"{as_owner_sql()} {sql}; {TAKE_TOOL_ROLE}", parameters)
        raw.nextset()
        return [row[0] for row in raw.fetchall()]
