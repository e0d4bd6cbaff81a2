"""Reads the plan of a `migrate` run for what it will do to the tables that it opens."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from django.apps import apps as current_apps
from django.apps.registry import Apps
from django.core import mail
from django.core.management import CommandError
from django.db import connections, router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.base.creation import TEST_DATABASE_PREFIX
from django.db.migrations import (
    AlterModelTable,
    Migration,
    RenameField,
    RenameModel,
    SeparateDatabaseAndState,
)
from django.utils.translation import gettext as _

from relayport_tenants.isolation.dump_logins import how_to_mend, logins_that_cannot_dump
from relayport_tenants.row_security import Closed, Opening

Plan = Sequence[tuple[Migration, bool]]

_NOT_YET_SECURED = """
    SELECT name FROM unnest(%s::text[]) name
    WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass(name) AND relrowsecurity)
"""


def protect_dumps(using: str, plan: Plan, apps: Apps) -> None:
    """Stop if a backup would start failing. `apps` has the models as they are before the plan."""
    connection = connections[using]
    if connection.vendor != "postgresql" or _is_test_database(connection):
        return
    labels = _labels_to_open(plan, using)
    tables = [connection.ops.quote_name(_table_of(label, apps)) for label in labels]
    if not tables:
        return
    with connection.cursor() as cursor:
        cursor.execute(_NOT_YET_SECURED, [tables])
        logins = logins_that_cannot_dump(cursor, [table for [table] in cursor.fetchall()])
    if logins:
        problem = _(
            "Nothing was migrated. Opening a table to tools puts it under row security, and "
            "pg_dump would then fail for these database logins: %(logins)s."
        ) % {"logins": ", ".join(logins)}
        raise CommandError(f"{problem}\n{how_to_mend(chain.from_iterable(logins.values()))}")


def follow_renames(plan: Plan) -> None:
    """Have each opening make its policy at once if a rename comes after it."""
    openings: list[Opening] = []
    for migration, backwards in plan:
        for operation in () if backwards else _flattened(migration.operations):
            if isinstance(operation, Opening):
                openings.append(operation)
            elif isinstance(operation, RenameField | RenameModel | AlterModelTable):
                while openings:
                    openings.pop().makes_policy_at_once = True


def _flattened(operations: Iterable[Any]) -> Iterator[Any]:
    for operation in operations:
        if isinstance(operation, SeparateDatabaseAndState):
            yield from _flattened(operation.database_operations)
        else:
            yield operation


def _is_test_database(connection: BaseDatabaseWrapper) -> bool:
    """Nobody backs one up, though a `pg_read_all_data` login of the cluster could."""
    name = connection.settings_dict["NAME"] or ""
    test_name = connection.settings_dict["TEST"].get("NAME") or TEST_DATABASE_PREFIX
    # Test runners make the outbox. Without one, `test_shop` may be someone's real database.
    return hasattr(mail, "outbox") and name.startswith(test_name)


def _labels_to_open(plan: Plan, using: str) -> Iterator[str]:
    """Each model by the label that it has before the plan."""
    earlier: dict[str, str] = {}
    for migration, backwards in plan:
        app_label = migration.app_label
        for operation in _flattened(migration.operations):
            if isinstance(operation, RenameModel) and not backwards:
                old = f"{app_label}.{operation.old_name}".lower()
                earlier[f"{app_label}.{operation.new_name}".lower()] = earlier.get(old, old)
            elif isinstance(operation, Closed if backwards else Opening):
                opening = operation.opening if isinstance(operation, Closed) else operation
                label = opening.label(app_label)
                owner, model_name = label.split(".")
                if router.allow_migrate(using, owner, model_name=model_name):
                    yield earlier.get(label, label)


def _table_of(label: str, apps: Apps) -> str:
    # An unmanaged model that the plan creates has its table already.
    for registry in (apps, current_apps):
        with suppress(LookupError):
            return registry.get_model(label)._meta.db_table
    return label.replace(".", "_")
