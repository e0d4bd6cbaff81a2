"""Put a table under row security, and take it out again.

Roles are cluster-wide and dumps leave them out, so a restore loses every grant and policy that
names ours. Each opened table therefore carries a marker policy that names no role; its comment
holds the row condition, and `migrate` rebuilds the rest from it.
"""

from enum import Enum, auto
from importlib.resources import files

from django.db.backends.utils import CursorWrapper
from psycopg import sql

from relayport_tenants.isolation.columns import COLUMNS_POLICY
from relayport_tenants.isolation.roles import Roles

MARKER_POLICY = "relayport_open"
TENANT_POLICY = "relayport_own_rows"
# The first release's name for it. Ours must differ: that release's `migrate` would take our policy
# for its own, and grant its role the table with no policy at all.
SHARED_TENANT_POLICY = "relayport_tenant"
EVERY_ROW = "true"
REFUSE_READ = "relayport_refuse_read"


class Access(Enum):
    TENANT_OWNED = auto()
    SHARED = auto()
    APPEND_ONLY = auto()

    @staticmethod
    def of(condition: str) -> "Access":
        if condition == EVERY_ROW:
            return Access.SHARED
        return Access.APPEND_ONLY if f"{REFUSE_READ}(" in condition else Access.TENANT_OWNED


def access_to(cursor: CursorWrapper, table: str) -> Access | None:
    cursor.execute(
        "SELECT obj_description(oid, 'pg_policy') FROM pg_policy"
        " WHERE polrelid = %s::regclass AND polname = %s",
        [table, MARKER_POLICY],
    )
    return next((Access.of(condition) for [condition] in cursor.fetchall()), None)


def new_rows_only(cursor: CursorWrapper, table: str) -> str:
    """The condition of an append-only table.

    Django inserts with RETURNING, for which Postgres wants the right to select the new row. It
    checks the row before storing it, while its `ctid` is still one that no stored row can have.
    Any other row is an error, since a read that quietly found nothing would be a wrong answer.
    """
    install_function(cursor, REFUSE_READ)
    is_new = "ctid IN ('(4294967295,0)', '(0,0)')"
    return f"{is_new} OR ctid = {REFUSE_READ}({sql.quote(table)}::regclass)"


def create_policy(cursor: CursorWrapper, table: str, condition: str, role: str) -> None:
    # Restrictive, so that it narrows the marker's "every row" and indexes still apply.
    cursor.execute(
        f"CREATE POLICY {TENANT_POLICY} ON {table} AS RESTRICTIVE TO {role} USING ({condition})"
    )


def open_table(cursor: CursorWrapper, table: str, condition: str) -> None:
    cursor.execute("SELECT relrowsecurity FROM pg_class WHERE oid = %s::regclass", [table])
    [already_secured] = cursor.fetchone()
    # Other logins keep seeing what they saw: all rows, or what their own policies allow.
    admits = f"current_user = '{Roles.of(cursor).tool}'" if already_secured else EVERY_ROW
    cursor.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    cursor.execute(f"CREATE POLICY {MARKER_POLICY} ON {table} USING ({admits})")
    record_condition(cursor, table, condition)


def close_table(cursor: CursorWrapper, table: str) -> None:
    for policy in (TENANT_POLICY, COLUMNS_POLICY):
        cursor.execute(f"DROP POLICY IF EXISTS {policy} ON {table}")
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
