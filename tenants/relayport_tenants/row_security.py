"""Migration operations that open a table to tools, and the repair of their role and grants.

Roles are cluster-wide and dumps leave them out, so a restore loses every grant and policy that
names ours. Each opened table therefore carries a marker policy that names no role; its comment
holds the row condition, and `migrate` rebuilds the rest from it.
"""

from typing import Any, Literal

from django.core.management import CommandError
from django.db import DatabaseError, connections, models, router, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.utils import CursorWrapper
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState
from django.utils.translation import gettext as _
from psycopg import sql
from psycopg.errors import UndefinedColumn, UndefinedTable

from relayport_tenants.isolation.context import EXTERNAL_ID_SETTING, TENANT_ID_SETTING
from relayport_tenants.isolation.role_grants import set_up_roles
from relayport_tenants.isolation.roles import Roles
from relayport_tenants.isolation.row_refusals import UNLINKED_SQLSTATE
from relayport_tenants.models import Tenant

MARKER_POLICY = "relayport_open"
TENANT_POLICY = "relayport_own_rows"
# The first release's name for it. Ours must differ: that release's `migrate` would take our policy
# for its own, and grant its role the table with no policy at all.
SHARED_TENANT_POLICY = "relayport_tenant"
EVERY_ROW = "true"

# Only one spelling of an id counts, or the tenants "7" and "007" would share rows.
_EXTERNAL_ID_FUNCTION = f"""
    CREATE OR REPLACE FUNCTION relayport_external_id(id anyelement) RETURNS anyelement
    LANGUAGE plpgsql STABLE AS $$
    DECLARE
        given text := current_setting('{EXTERNAL_ID_SETTING}', true);
        typed ALIAS FOR $0;
    BEGIN
        typed := given;
        IF given <> '' AND typed::text = given THEN
            RETURN typed;
        END IF;
        RAISE data_exception;
    EXCEPTION WHEN data_exception THEN
        RAISE 'the external id of the tenant in scope is missing or is not a plain %', pg_typeof(id)
            USING ERRCODE = '{UNLINKED_SQLSTATE}';
    END $$
"""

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


class Opening(Operation):
    reduces_to_sql = False

    def __init__(self, model: str) -> None:
        """`model` is a model of the migration's own app, or `app_label.Model`."""
        self.model = model

    def label(self, app_label: str) -> str:
        return (self.model if "." in self.model else f"{app_label}.{self.model}").lower()

    def condition(self, model: type[models.Model], cursor: CursorWrapper) -> str:
        raise NotImplementedError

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
        model, connection = self._model(app_label, to_state), schema_editor.connection
        if router.allow_migrate_model(connection.alias, model):
            with connection.cursor() as cursor:
                _open(cursor, _table(model, cursor), self.condition(model, cursor))

    def database_backwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        model, connection = self._model(app_label, from_state), schema_editor.connection
        if router.allow_migrate_model(connection.alias, model):
            with connection.cursor() as cursor:
                _close(cursor, _table(model, cursor))

    def _model(self, app_label: str, state: ProjectState) -> type[models.Model]:
        return state.apps.get_model(self.label(app_label))


class Shared(Opening):
    """Let every tenant's tools read, but not change, all rows of a table."""

    def condition(self, model: type[models.Model], cursor: CursorWrapper) -> str:
        return EVERY_ROW


class TenantOwned(Opening):
    """Let a tenant's tools read and change the rows of a table that are that tenant's.

    `holds` says what is in `field`: a foreign key to our `Tenant`, the tenant's `external_id`
    (your own customer id), or a foreign key to a `parent` row whose table is tenant-owned itself.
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

    def condition(self, model: type[models.Model], cursor: CursorWrapper) -> str:
        field: Any = model._meta.get_field(self.field)
        if fault := self._fault(model, field, cursor):
            raise CommandError(f"TenantOwned({self.model!r}, {self.field!r}): {fault}")
        quote = cursor.db.ops.quote_name
        column = f"{_table(model, cursor)}.{quote(field.column)}"
        if self.holds == "parent":
            parent, key = _table(field.related_model, cursor), quote(field.target_field.column)
            return f"EXISTS (SELECT FROM {parent} parent WHERE parent.{key} = {column})"
        if self.holds == "tenant":
            # After a commit the setting reads '' rather than NULL.
            return f"{column} = NULLIF(current_setting('{TENANT_ID_SETTING}', true), '')::bigint"
        cursor.execute(_EXTERNAL_ID_FUNCTION)
        # As a subquery it is worked out once for each statement.
        return f"{column} = (SELECT relayport_external_id(NULL::{field.cast_db_type(cursor.db)}))"

    def _fault(self, model: type[models.Model], field: Any, cursor: CursorWrapper) -> str:
        if field not in model._meta.local_concrete_fields:
            return _("the field must be a column of this model's own table.")
        target = field.related_model
        is_our_tenant = bool(target) and target._meta.label == Tenant._meta.label
        if self.holds not in ("tenant", "external_id", "parent"):
            return _('holds must be "tenant", "external_id" or "parent".')
        if is_our_tenant != (self.holds == "tenant"):
            return _(
                'holds="tenant" is for a foreign key to Relayport\'s Tenant, and only for that. '
                'If the field holds your own customer id, say holds="external_id".'
            )
        if self.holds == "parent" and not (target and _is_owned(cursor, _table(target, cursor))):
            return _("the field must point to a model that an earlier TenantOwned has opened.")
        return ""


class Closed(Operation):
    """Undo an earlier `TenantOwned` or `Shared`, as you must before its column can change."""

    reduces_to_sql = False

    def __init__(self, opening: Opening) -> None:
        self.opening = opening

    def describe(self) -> str:
        return f"Close {self.opening.model} to tools"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        pass

    def database_forwards(self, *arguments: Any) -> None:
        self.opening.database_backwards(*arguments)

    def database_backwards(self, *arguments: Any) -> None:
        self.opening.database_forwards(*arguments)


def _table(model: type[models.Model], cursor: CursorWrapper) -> str:
    return cursor.db.ops.quote_name(model._meta.db_table)


def _is_owned(cursor: CursorWrapper, table: str) -> bool:
    cursor.execute(
        "SELECT FROM pg_policy WHERE polrelid = %s::regclass AND polname = %s"
        " AND obj_description(oid, 'pg_policy') <> %s",
        [table, MARKER_POLICY, EVERY_ROW],
    )
    return bool(cursor.rowcount)


def _open(cursor: CursorWrapper, table: str, condition: str) -> None:
    cursor.execute("SELECT relrowsecurity FROM pg_class WHERE oid = %s::regclass", [table])
    [already_secured] = cursor.fetchone()
    # Other logins keep seeing what they saw: all rows, or what their own policies allow.
    admits = f"current_user = '{Roles.of(cursor).tool}'" if already_secured else EVERY_ROW
    cursor.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    cursor.execute(f"CREATE POLICY {MARKER_POLICY} ON {table} USING ({admits})")
    _record_condition(cursor, table, condition)


def _close(cursor: CursorWrapper, table: str) -> None:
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


def _record_condition(cursor: CursorWrapper, table: str, condition: str) -> None:
    cursor.execute(f"COMMENT ON POLICY {MARKER_POLICY} ON {table} IS {sql.quote(condition)}")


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
                _record_condition(cursor, table, in_force)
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
