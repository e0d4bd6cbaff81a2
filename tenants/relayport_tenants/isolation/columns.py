"""Which columns of a shared table tools may read.

Postgres holds this as column grants, which a restore loses. So the columns that a migration named
are also recorded in the comment of a second marker policy, which names no role and admits no row.
"""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from django.apps import apps
from django.db.backends.utils import CursorWrapper
from psycopg import sql

COLUMNS_POLICY = "relayport_columns"

_PASSWORD = re.compile(r"pass_?w(?:or)?d|passphrase|(?<![a-z])pwd?(?![a-z])|pw_?hash", re.I)
# Dates, numbers and flags, such as `password_changed_at`, hold no password.
_COLUMNS = """
    SELECT attname, typcategory NOT IN ('B', 'D', 'N', 'T'),
           EXISTS (SELECT FROM aclexplode(attacl)
                   WHERE grantee = %(role)s::regrole AND privilege_type = 'SELECT')
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum
"""
_TABLE = f"""
    SELECT relname,
           EXISTS (SELECT FROM aclexplode(relacl)
                   WHERE grantee = %(role)s::regrole AND privilege_type = 'SELECT'),
           (SELECT obj_description(oid, 'pg_policy') FROM pg_policy
            WHERE polrelid = pg_class.oid AND polname = '{COLUMNS_POLICY}')
    FROM pg_class WHERE oid = %(table)s::regclass
"""


class _Column(NamedTuple):
    name: str
    may_hold_text: bool
    is_granted: bool


def open_columns(cursor: CursorWrapper, table: str, columns: Collection[str], role: str) -> None:
    cursor.execute(f"CREATE POLICY {COLUMNS_POLICY} ON {table} FOR SELECT USING (false)")
    _record(cursor, table, columns)
    # At once, so that the grant follows a column that a later migration of this run renames.
    _grant(cursor, table, columns, role)


def repair_column_grants(cursor: CursorWrapper, table: str, role: str) -> None:
    """Let the role read just what is shared of the table."""
    names = {"table": table, "role": role}
    cursor.execute(_TABLE, names)
    db_table, has_whole_table, comment = cursor.fetchone()
    cursor.execute(_COLUMNS, names)
    columns = [_Column(*row) for row in cursor.fetchall()]
    existing = {column.name for column in columns}
    granted = {column.name for column in columns if column.is_granted}

    if comment:
        wanted = set(json.loads(comment))
        if not wanted <= existing:  # One was dropped, or was renamed and took its grant along.
            wanted = (wanted & existing) | granted
            _record(cursor, table, wanted)
    elif passwords := _password_columns(db_table, columns):
        wanted = existing - passwords
    else:
        if not has_whole_table:
            cursor.execute(f"GRANT SELECT ON {table} TO {role}")
        return

    if granted != wanted or has_whole_table:
        cursor.execute(f"REVOKE SELECT ON {table} FROM {role}")  # It takes the columns' grants too.
        _grant(cursor, table, wanted, role)


def _password_columns(db_table: str, columns: list[_Column]) -> set[str]:
    by_field_name = {
        field.column
        for model in apps.get_models()
        if model._meta.db_table == db_table
        for field in model._meta.local_concrete_fields
        if _PASSWORD.search(field.name)
    }
    return {
        column.name
        for column in columns
        if column.may_hold_text and (column.name in by_field_name or _PASSWORD.search(column.name))
    }


def _record(cursor: CursorWrapper, table: str, columns: Collection[str]) -> None:
    comment = sql.quote(json.dumps(sorted(columns)))
    cursor.execute(f"COMMENT ON POLICY {COLUMNS_POLICY} ON {table} IS {comment}")


def _grant(cursor: CursorWrapper, table: str, columns: Collection[str], role: str) -> None:
    if columns:
        quoted = ", ".join(map(cursor.db.ops.quote_name, sorted(columns)))
        cursor.execute(f"GRANT SELECT ({quoted}) ON {table} TO {role}")
