"""Migration operations that open a table to tools, and the repair of their role and grants.

Roles are cluster-wide and dumps leave them out, so a restore loses every grant and policy that
names ours. Each opened table therefore carries a marker policy that names no role; its comment
holds the row condition, and `migrate` rebuilds the rest from it.
"""

from typing import Any, Literal

from django.core.management import CommandError
from django.db import DatabaseError, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.utils import CursorWrapper
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState
from django.utils.translation import gettext as _
from psycopg import sql

from relayport_tenants.scope import EXTERNAL_ID_SETTING, ROLE, TENANT_ID_SETTING

MARKER_POLICY = "relayport_open"
TENANT_POLICY = "relayport_tenant"
EVERY_ROW = "true"

_OPENED_TABLES = f"""
    SELECT marker.polrelid::regclass::text, relnamespace::regnamespace::text,
           obj_description(marker.oid, 'pg_policy'), pg_get_expr(own.polqual, own.polrelid),
           has_table_privilege('{ROLE}', marker.polrelid, 'SELECT'),
           ARRAY(SELECT objid::regclass::text FROM pg_depend JOIN pg_sequence ON seqrelid = objid
                 WHERE refobjid = marker.polrelid AND deptype = 'a')
    FROM pg_policy marker
    JOIN pg_class ON pg_class.oid = marker.polrelid
    LEFT JOIN pg_policy own ON own.polrelid = marker.polrelid AND own.polname = '{TENANT_POLICY}'
    WHERE marker.polname = '{MARKER_POLICY}'
"""


class Shared(Operation):
    """Let every tenant's tools read, but not change, all rows of a table."""

    reduces_to_sql = False

    def __init__(self, model: str) -> None:
        """`model` is a model of the migration's own app, or `app_label.Model`."""
        self.model = model

    def condition(self, model: type[models.Model], connection: BaseDatabaseWrapper) -> str:
        return EVERY_ROW

    def describe(self) -> str:
        return f"Open {self.model} to tools ({type(self).__name__})"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        pass

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        model = self._model(app_label, to_state)
        connection = schema_editor.connection
        table = connection.ops.quote_name(model._meta.db_table)
        with connection.cursor() as cursor:
            cursor.execute("SELECT relrowsecurity FROM pg_class WHERE oid = %s::regclass", [table])
            [already_secured] = cursor.fetchone()
            # Other logins keep seeing what they saw: all rows, or what their own policies allow.
            admits = f"current_user = '{ROLE}'" if already_secured else EVERY_ROW
            cursor.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
            cursor.execute(f"CREATE POLICY {MARKER_POLICY} ON {table} USING ({admits})")
            _record_condition(cursor, table, self.condition(model, connection))

    def database_backwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        table = schema_editor.quote_name(self._model(app_label, from_state)._meta.db_table)
        with schema_editor.connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_get_expr(polqual, polrelid) FROM pg_policy"
                " WHERE polrelid = %s::regclass AND polname = %s",
                [table, MARKER_POLICY],
            )
            if cursor.fetchone() == (EVERY_ROW,):
                cursor.execute(f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY")
            cursor.execute(f"DROP POLICY {MARKER_POLICY} ON {table}")
            cursor.execute(f"DROP POLICY IF EXISTS {TENANT_POLICY} ON {table}")
            cursor.execute(f"REVOKE ALL ON {table} FROM {ROLE}")

    def _model(self, app_label: str, state: ProjectState) -> type[models.Model]:
        return state.apps.get_model(
            self.model if "." in self.model else f"{app_label}.{self.model}"
        )


class TenantOwned(Shared):
    """Let a tenant's tools read and change the rows of a table that are that tenant's.

    `holds` says what is in `field`: our tenant's id, the tenant's `external_id` (your own
    customer id), or a foreign key to a `parent` row whose table is tenant-owned itself.
    """

    def __init__(
        self,
        model: str,
        field: str = "tenant",
        holds: Literal["tenant", "external_id", "parent"] = "tenant",
    ) -> None:
        super().__init__(model)
        self.field = field
        self.holds = holds

    def condition(self, model: type[models.Model], connection: BaseDatabaseWrapper) -> str:
        quote = connection.ops.quote_name
        field: Any = model._meta.get_field(self.field)
        column = f"{quote(model._meta.db_table)}.{quote(field.column)}"
        if self.holds == "parent":
            parent, key = field.related_model._meta.db_table, field.target_field.column
            return (
                f"EXISTS (SELECT FROM {quote(parent)} parent WHERE parent.{quote(key)} = {column})"
            )
        setting = {"tenant": TENANT_ID_SETTING, "external_id": EXTERNAL_ID_SETTING}[self.holds]
        # Without its length: a cast to varchar(n) would cut a longer id down to somebody else's.
        column_type = field.cast_db_type(connection).partition("(")[0]
        # After a commit the setting reads '' rather than NULL.
        return f"{column} = NULLIF(current_setting('{setting}', true), '')::{column_type}"


def _record_condition(cursor: CursorWrapper, table: str, condition: str) -> None:
    cursor.execute(f"COMMENT ON POLICY {MARKER_POLICY} ON {table} IS {sql.quote(condition)}")


def restore_access(using: str = "default", **signal: Any) -> None:
    """Make the role, our membership of it, its grants and its policies, wherever one is missing."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        return
    with transaction.atomic(using), connection.cursor() as cursor:
        _ensure_role(cursor, connection)
        cursor.execute(_OPENED_TABLES)
        for table, schema, recorded, in_force, granted, sequences in cursor.fetchall():
            if in_force is None:
                # Restrictive, so that it narrows the marker's "every row" and indexes still apply.
                cursor.execute(
                    f"CREATE POLICY {TENANT_POLICY} ON {table}"
                    f" AS RESTRICTIVE TO {ROLE} USING ({recorded})"
                )
            elif in_force != recorded:  # A column or table in it has been renamed.
                _record_condition(cursor, table, in_force)
            if not granted:
                rights = "SELECT" if recorded == EVERY_ROW else "SELECT, INSERT, UPDATE, DELETE"
                cursor.execute(f"GRANT {rights} ON {table} TO {ROLE}")
                cursor.execute(f"GRANT USAGE ON SCHEMA {schema} TO {ROLE}")
                for sequence in sequences:
                    cursor.execute(f"GRANT USAGE ON SEQUENCE {sequence} TO {ROLE}")


def _ensure_role(cursor: CursorWrapper, connection: BaseDatabaseWrapper) -> None:
    # From Postgres 16, being a member of a role and being allowed to take it on are two things.
    right = "SET" if connection.get_database_version() >= (16,) else "MEMBER"
    cursor.execute(
        "SELECT quote_ident(current_user), (SELECT pg_has_role(oid, %s) FROM pg_roles"
        " WHERE rolname = %s)",
        [right, ROLE],
    )
    login, may_take_on = cursor.fetchone()
    needed = [f"CREATE ROLE {ROLE} NOLOGIN;"] if may_take_on is None else []
    if not may_take_on:
        needed.append(f"GRANT {ROLE} TO {login};")
    try:
        for statement in needed:
            cursor.execute(statement)
    except DatabaseError as error:
        advice = _(
            "This database login may not set up the role that tools run as. "
            "Have a database administrator run this, then migrate again:"
        )
        raise CommandError("\n".join([advice, *needed])) from error
