"""Put a table under row security, and take it out again.

Roles are cluster-wide and dumps leave them out, so a restore loses every grant and policy that
names ours. Each opened table therefore carries a marker policy that names no role; its comment
holds the row condition, and `migrate` rebuilds the rest from it.
"""

from importlib.resources import files

from django.db.backends.utils import CursorWrapper
from psycopg import sql

from relayport_tenants.isolation.roles import Roles

MARKER_POLICY = "relayport_open"
TENANT_POLICY = "relayport_own_rows"
# The first release's name for it. Ours must differ: that release's `migrate` would take our policy
# for its own, and grant its role the table with no policy at all.
SHARED_TENANT_POLICY = "relayport_tenant"
EVERY_ROW = "true"


def is_tenant_owned(cursor: CursorWrapper, table: str) -> bool:
    cursor.execute(
        "SELECT FROM pg_policy WHERE polrelid = %s::regclass AND polname = %s"
        " AND obj_description(oid, 'pg_policy') <> %s",
        [table, MARKER_POLICY, EVERY_ROW],
    )
    return bool(cursor.rowcount)


def open_table(cursor: CursorWrapper, table: str, condition: str) -> None:
    cursor.execute("SELECT relrowsecurity FROM pg_class WHERE oid = %s::regclass", [table])
    [already_secured] = cursor.fetchone()
    # Other logins keep seeing what they saw: all rows, or what their own policies allow.
    admits = f"current_user = '{Roles.of(cursor).tool}'" if already_secured else EVERY_ROW
    cursor.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    cursor.execute(f"CREATE POLICY {MARKER_POLICY} ON {table} USING ({admits})")
    record_condition(cursor, table, condition)


def close_table(cursor: CursorWrapper, table: str) -> None:
    cursor.execute(f"DROP POLICY IF EXISTS {TENANT_POLICY} ON {table}")
    cursor.execute(
        "SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polrelid = %s::regclass",
        [table],
    )
    # Row security stays on if it was on before, or if the host has added policies since.
    if cursor.fetchall() == [(EVERY_ROW,)]:
        cursor.execute(f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY")
    cursor.execute(f"DROP POLICY {MARKER_POLICY} ON {table}")
    roles = Roles.of(cursor)
    # A former role's grant would be moved to ours, with no policy left to narrow it.
    cursor.execute(f"REVOKE ALL ON {table} FROM {', '.join([roles.tool, *roles.former(cursor)])}")


def record_condition(cursor: CursorWrapper, table: str, condition: str) -> None:
    cursor.execute(f"COMMENT ON POLICY {MARKER_POLICY} ON {table} IS {sql.quote(condition)}")


def install_function(cursor: CursorWrapper, name: str) -> None:
    cursor.execute(files(__package__).joinpath(f"{name}.sql").read_text(encoding="utf-8"))
