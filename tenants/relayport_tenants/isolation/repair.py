"""What `migrate` does before and after migrations: make the roles, policies and grants."""

from typing import Any

from django.core.management import CommandError
from django.db import DatabaseError, connections, router, transaction
from django.db.backends.utils import CursorWrapper
from django.utils.translation import gettext as _
from psycopg.errors import UndefinedColumn, UndefinedTable

from relayport_tenants.isolation.policies import (
    EVERY_ROW,
    MARKER_POLICY,
    SHARED_TENANT_POLICY,
    TENANT_POLICY,
    record_condition,
)
from relayport_tenants.isolation.role_grants import set_up_roles
from relayport_tenants.isolation.roles import Roles
from relayport_tenants.models import Tenant

_OPENED_TABLES = f"""
    SELECT marker.polrelid::regclass::text, relnamespace::regnamespace::text,
           obj_description(marker.oid, 'pg_policy'), pg_get_expr(own.polqual, own.polrelid),
           %(role)s::regrole::oid = ANY (own.polroles),
           %(role)s::regrole IN (SELECT grantee FROM aclexplode(relacl)),
           ARRAY(SELECT objid::regclass::text FROM pg_depend JOIN pg_sequence ON seqrelid = objid
                 WHERE refobjid = marker.polrelid AND deptype = 'a')
    FROM pg_policy marker
    JOIN pg_class ON pg_class.oid = marker.polrelid
    LEFT JOIN pg_policy own ON own.polrelid = marker.polrelid AND own.polname = '{TENANT_POLICY}'
    WHERE marker.polname = '{MARKER_POLICY}'
"""


def prepare_access(using: str = "default", **signal: Any) -> None:
    """Before migrations, so that a login that needs an administrator stops with nothing changed."""
    _repair(using)


def restore_access(using: str = "default", **signal: Any) -> None:
    """Make the roles, our membership, the grants and the policies, wherever one is missing."""
    if lost := _repair(using):
        raise CommandError(
            _(
                "Tools are shut out of %(tables)s: the column that said whose a row is has gone. "
                "Add a migration with Closed(...), and then TenantOwned(...) for the new column."
            )
            % {"tables": ", ".join(lost)}
        )


def _repair(using: str) -> list[str]:
    """Returns the tables whose policy can no longer be made."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        return []
    lost = []
    with transaction.atomic(using), connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_policy WHERE polname = %s", [MARKER_POLICY])
        if not cursor.rowcount and not router.allow_migrate_model(using, Tenant):
            return []  # Another database of the host's, which needs no role.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('relayport roles'), 0)")
        roles = Roles.of(cursor)
        set_up_roles(cursor, roles)
        _replace_shared_policies(cursor)
        role = roles.tool
        cursor.execute(_OPENED_TABLES, {"role": role})
        for table, schema, recorded, in_force, applies, granted, sequences in cursor.fetchall():
            if in_force is None and not _create_policy(cursor, table, recorded, role):
                cursor.execute(f"REVOKE ALL ON {table} FROM {role}")
                lost.append(table)
                continue
            if in_force is not None and not applies:  # Someone has renamed the role.
                cursor.execute(f"ALTER POLICY {TENANT_POLICY} ON {table} TO {role}")
            if in_force not in (None, recorded):  # A column or table in it has been renamed.
                record_condition(cursor, table, in_force)
            if not granted:
                rights = "SELECT" if recorded == EVERY_ROW else "SELECT, INSERT, UPDATE, DELETE"
                cursor.execute(f"GRANT {rights} ON {table} TO {role}")
                cursor.execute(f"GRANT USAGE ON SCHEMA {schema} TO {role}")
                for sequence in sequences:
                    cursor.execute(f"GRANT USAGE ON SEQUENCE {sequence} TO {role}")
    return lost


def _replace_shared_policies(cursor: CursorWrapper) -> None:
    cursor.execute(
        "SELECT polrelid::regclass::text FROM pg_policy WHERE polname = %s", [SHARED_TENANT_POLICY]
    )
    for [table] in cursor.fetchall():
        cursor.execute(f"DROP POLICY IF EXISTS {TENANT_POLICY} ON {table}")
        cursor.execute(f"ALTER POLICY {SHARED_TENANT_POLICY} ON {table} RENAME TO {TENANT_POLICY}")


def _create_policy(cursor: CursorWrapper, table: str, condition: str, role: str) -> bool:
    try:
        with transaction.atomic(cursor.db.alias):
            # Restrictive, so that it narrows the marker's "every row" and indexes still apply.
            cursor.execute(
                f"CREATE POLICY {TENANT_POLICY} ON {table}"
                f" AS RESTRICTIVE TO {role} USING ({condition})"
            )
    except DatabaseError as error:
        if isinstance(error.__cause__, UndefinedColumn | UndefinedTable):
            return False
        raise
    return True
