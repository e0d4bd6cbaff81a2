"""What a process knows of the opened tables. It asks Postgres once, and again after a refusal.

Nothing is allowed on the strength of it: Postgres decides. It only lets the ORM leave out the
columns that would be refused, and makes the advice after a refusal exact.
"""

from typing import NamedTuple

from django.db import connection

from relayport_tenants.isolation.policies import MARKER_POLICY, Access

_OPENED = f"""
    SELECT relname, obj_description(pg_policy.oid, 'pg_policy'), ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = polrelid AND attnum > 0 AND NOT attisdropped
          AND NOT has_column_privilege(relayport_tool_role(), attrelid, attnum, 'SELECT')
    )
    FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid
    WHERE polname = '{MARKER_POLICY}' AND pg_table_is_visible(polrelid)
"""


class OpenedTable(NamedTuple):
    access: Access
    closed_columns: frozenset[str]


class OpenedTables:
    def __init__(self) -> None:
        self.last_seen: dict[str, OpenedTable] = {}
        self._is_stale = True

    def current(self) -> dict[str, OpenedTable]:
        if self._is_stale:
            # On psycopg's own cursor, so that a host's count of queries does not depend on
            # which of its tests came first.
            with connection.cursor() as cursor, connection.wrap_database_errors:
                rows = cursor.cursor.execute(_OPENED).fetchall()
            self.last_seen = {
                table: OpenedTable(Access.of(condition or ""), frozenset(closed))
                for table, condition, closed in rows
            }
            self._is_stale = False
        return self.last_seen

    def mark_stale(self) -> None:
        self._is_stale = True


opened_tables = OpenedTables()
