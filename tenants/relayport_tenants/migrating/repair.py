"""What `migrate` does before and after migrations: make the roles, policies and grants."""

from typing import Any

from django.apps.registry import Apps
from django.core.management import CommandError
from django.db import DatabaseError, connections, router, transaction
from django.db.backends.utils import CursorWrapper
from django.utils.translation import gettext as _
from psycopg.errors import UndefinedColumn, UndefinedTable

from relayport_tenants.isolation.columns import repair_column_grants
from relayport_tenants.isolation.opened_tables import opened_tables
from relayport_tenants.isolation.policies import (
    MARKER_POLICY,
    SHARED_TENANT_POLICY,
    TENANT_POLICY,
    Access,
    create_policy,
    record_condition,
)
from relayport_tenants.isolation.role_grants import set_up_roles
from relayport_tenants.isolation.roles import Roles
from relayport_tenants.migrating.plans import Plan, follow_renames, protect_dumps
from relayport_tenants.models import Tenant

_RIGHTS = {
    Access.TENANT_OWNED: "SELECT, INSERT, UPDATE, DELETE",
    # For INSERT ... RETURNING. The table's policy lets no stored row be selected.
    Access.APPEND_ONLY: "SELECT, INSERT",
}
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


def prepare_access(using: str, plan: Plan, apps: Apps, **signal: Any) -> None:
    """Before migrations, so that a login that needs an administrator stops with nothing changed."""
    protect_dumps(using, plan, apps)
    follow_renames(plan)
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
            if in_force is None and not _try_policy(cursor, table, recorded, role):
                cursor.execute(f"REVOKE ALL ON {table} FROM {role}")
                lost.append(table)
                continue
            if in_force is not None and not applies:  # Someone has renamed the role.
                cursor.execute(f"ALTER POLICY {TENANT_POLICY} ON {table} TO {role}")
            if in_force not in (None, recorded):  # A column or table in it has been renamed.
                record_condition(cursor, table, in_force)
            access = Access.of(recorded)
            if access is Access.SHARED:
                repair_column_grants(cursor, table, role)
            elif not granted:
                cursor.execute(f"GRANT {_RIGHTS[access]} ON {table} TO {role}")
                for sequence in sequences:
                    cursor.execute(f"GRANT USAGE ON SEQUENCE {sequence} TO {role}")
            if not granted:
                cursor.execute(f"GRANT USAGE ON SCHEMA {schema} TO {role}")
    opened_tables.mark_stale()
    return lost


def _replace_shared_policies(cursor: CursorWrapper) -> None:
    cursor.execute(
        "SELECT polrelid::regclass::text FROM pg_policy WHERE polname = %s", [SHARED_TENANT_POLICY]
    )
    for [table] in cursor.fetchall():
        cursor.execute(f"DROP POLICY IF EXISTS {TENANT_POLICY} ON {table}")
        cursor.execute(f"ALTER POLICY {SHARED_TENANT_POLICY} ON {table} RENAME TO {TENANT_POLICY}")


def _try_policy(cursor: CursorWrapper, table: str, condition: str, role: str) -> bool:
    try:
        with transaction.atomic(cursor.db.alias):
            create_policy(cursor, table, condition, role)
    except DatabaseError as error:
        if isinstance(error.__cause__, UndefinedColumn | UndefinedTable):
            return False
        raise
    return True
