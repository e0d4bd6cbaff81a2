"""In tenant scope, load a shared model without the columns that tools may not read.

`project.owner` selects every column of the user, and Postgres would refuse the whole query for
the sake of `password`. With that column deferred the query works, and code that does read the
attribute asks Postgres for it, and is refused then.

Django has no public hook for this: related objects come from the base manager, and
`select_related()` from no manager at all. Every way goes through the private
`SQLCompiler.get_default_columns`, and Django defers whichever fields that leaves out.
tests/platform/sdk/test_shared_columns.py fails if this changes. Outside tenant scope, the
wrapper changes nothing.
"""

from typing import Any

from django.db.models.sql.compiler import SQLCompiler

from relayport_tenants.isolation.context import current_scope, scope_is_lifted
from relayport_tenants.isolation.opened_tables import opened_tables
from relayport_tenants.isolation.policies import Access

_get_default_columns: Any = SQLCompiler.get_default_columns


def defer_closed_columns() -> None:
    SQLCompiler.get_default_columns = _get_open_columns  # type: ignore[assignment]


def _get_open_columns(compiler: SQLCompiler, select_mask: Any, *args: Any, **options: Any) -> Any:
    columns = _get_default_columns(compiler, select_mask, *args, **options)
    if current_scope.get() is None or scope_is_lifted.get():
        return columns
    _names, is_defer = compiler.query.deferred_loading
    # `only()` asks for its columns by name, and is how Django loads a deferred attribute.
    if select_mask and not is_defer:
        return columns
    tables = opened_tables.current()

    def is_closed(field: Any) -> bool:
        table = tables.get(field.model._meta.db_table)
        return (
            table is not None
            and table.access is Access.SHARED
            and field.column in table.closed_columns
            and field not in field.model._meta.pk_fields
        )

    return [column for column in columns if not is_closed(column.target)]
