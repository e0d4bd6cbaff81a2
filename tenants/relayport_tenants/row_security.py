"""Migration operations that open a table to tools. Vendors' migrations hold this module's path."""

from collections.abc import Sequence
from typing import Any, Literal

from django.core.management import CommandError
from django.db import models, router
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.utils import CursorWrapper
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState
from django.utils.translation import gettext as _

from relayport_tenants.isolation.columns import open_columns
from relayport_tenants.isolation.context import TENANT_ID_SETTING
from relayport_tenants.isolation.policies import (
    EVERY_ROW,
    Access,
    access_to,
    close_table,
    create_policy,
    install_function,
    new_rows_only,
    open_table,
)
from relayport_tenants.isolation.roles import Roles
from relayport_tenants.models import Tenant


class Opening(Operation):
    reduces_to_sql = False
    # A policy is usually made after the last migration, since Postgres lets no column change its
    # type under one. Made at once, it follows a column or table that the same run renames.
    makes_policy_at_once = False

    def __init__(self, model: str) -> None:
        """`model` is a model of the migration's own app, or `app_label.Model`."""
        self.model = model

    def label(self, app_label: str) -> str:
        return (self.model if "." in self.model else f"{app_label}.{self.model}").lower()

    def condition(self, model: type[models.Model], cursor: CursorWrapper) -> str:
        raise NotImplementedError

    def open(self, model: type[models.Model], cursor: CursorWrapper) -> None:
        table, condition = _table(model, cursor), self.condition(model, cursor)
        if access_to(cursor, table):
            raise CommandError(
                _("%(model)s is open to tools already. Undo that first, with Closed(...).")
                % {"model": self.model}
            )
        open_table(cursor, table, condition)
        if self.makes_policy_at_once:
            create_policy(cursor, table, condition, Roles.of(cursor).tool)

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
                self.open(model, cursor)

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
                close_table(cursor, _table(model, cursor))

    def _model(self, app_label: str, state: ProjectState) -> type[models.Model]:
        return state.apps.get_model(self.label(app_label))


class Shared(Opening):
    """Let every tenant's tools read, but not change, all rows of a table.

    They may read the primary key and `fields`: by default, every field that is not a password.
    """

    def __init__(self, model: str, fields: Sequence[str] | None = None) -> None:
        super().__init__(model)
        self.fields = fields

    def condition(self, model: type[models.Model], cursor: CursorWrapper) -> str:
        return EVERY_ROW

    def open(self, model: type[models.Model], cursor: CursorWrapper) -> None:
        columns = None if self.fields is None else self._columns(model, self.fields)
        super().open(model, cursor)
        if columns:
            open_columns(cursor, _table(model, cursor), columns, Roles.of(cursor).tool)

    def _columns(self, model: type[models.Model], names: Sequence[str]) -> set[str]:
        meta: Any = (model._meta.concrete_model or model)._meta
        columns = {
            name: field.column
            for field in meta.local_concrete_fields
            for name in (field.name, field.attname)
        }
        if isinstance(names, str) or not set(names) <= set(columns):
            fault = _("fields must be a list of columns of this model's own table: %(fields)s.")
            known = ", ".join(field.name for field in meta.local_concrete_fields)
            raise CommandError(
                f"Shared({self.model!r}, fields={names!r}): {fault % {'fields': known}}"
            )
        return {field.column for field in meta.pk_fields} | {columns[name] for name in names}


class AppendOnly(Opening):
    """Let every tenant's tools add rows to a log or history table, and do nothing else with it."""

    makes_policy_at_once = True

    def condition(self, model: type[models.Model], cursor: CursorWrapper) -> str:
        return new_rows_only(cursor, _table(model, cursor))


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
        install_function(cursor, "relayport_external_id")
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
        if self.holds == "parent" and not (
            target and access_to(cursor, _table(target, cursor)) is Access.TENANT_OWNED
        ):
            return _("the field must point to a model that an earlier TenantOwned has opened.")
        return ""


class Closed(Operation):
    """Undo an earlier opening, as you must before its column or its `fields` can change."""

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
