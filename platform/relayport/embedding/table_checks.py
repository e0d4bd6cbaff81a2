"""Warn of a table that tools need and that no migration has opened to them."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.db.migrations import RenameModel
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _

from relayport_tenants.row_security import Closed, Opening
from relayport_tenants.scope import TenantOwnedModel
from relayport_tools.authoring.adapters.models import reached_models


@checks.register("relayport")
def check_tables(**kwargs: Any) -> list[checks.CheckMessage]:
    owned = {model for model in apps.get_models() if issubclass(model, TenantOwnedModel)}
    needed = {model._meta.concrete_model or model for model in owned | reached_models}
    opened = _opened_labels() if needed else set()
    return [
        # A warning, since an error would stop the very command that writes the migration.
        checks.Warning(
            _("Tools cannot reach this table, because no migration has opened it."),
            hint=_("Add relayport.sdk.TenantOwned(%(model)r, ...) or Shared to a migration.")
            % {"model": model._meta.label},
            obj=model,
            id="relayport.W001",
        )
        for model in sorted(needed, key=lambda model: model._meta.label)
        if model._meta.label_lower not in opened
    ]


def _opened_labels() -> set[str]:
    opened = set()
    for app_label, operation in _operations():
        if isinstance(operation, Opening):
            opened.add(operation.label(app_label))
        elif isinstance(operation, Closed):
            opened.discard(operation.opening.label(app_label))
        elif (
            isinstance(operation, RenameModel)
            and f"{app_label}.{operation.old_name.lower()}" in opened
        ):
            opened.add(f"{app_label}.{operation.new_name.lower()}")
    return opened


def _operations() -> Iterator[tuple[str, Any]]:
    graph = MigrationLoader(None, ignore_no_migrations=True).graph
    in_order = dict.fromkeys(
        key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf)
    )
    for key in in_order:
        yield from ((key[0], operation) for operation in graph.nodes[key].operations)
