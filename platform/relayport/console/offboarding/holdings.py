"""Which tables hold a tenant's rows, ours and the vendor's alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connection
from django.db.models import CASCADE, Model, Q, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete

from relayport_tenants.models import Tenant
from relayport_tenants.row_refusals import is_unlinked
from relayport_tenants.row_security import EVERY_ROW, MARKER_POLICY
from relayport_tenants.scope import tenant_scope


@dataclass(frozen=True)
class Holding:
    rows: QuerySet[Any]
    # The vendor's own customer records: only row security ties them to the tenant. They are read
    # in tenant scope, and outlive the tenant, which is just that customer's connector.
    by_external_id: bool = False

    @property
    def model(self) -> type[Model]:
        return self.rows.model

    @property
    def label(self) -> str:
        return self.model._meta.label_lower


def holdings(tenant: Tenant) -> list[Holding]:
    linked = _linked_rows(tenant)
    found = [Holding(rows) for rows in linked.values()]
    if tenant.external_id:
        found += [
            Holding(model._base_manager.all(), by_external_id=True)
            for model in _under_row_security()
            if model not in linked and _can_own_rows(tenant, model)
        ]
    return sorted(found, key=lambda holding: holding.label)


def in_order_of_deletion(tenant: Tenant) -> list[QuerySet[Any]]:
    """Rows that refer to others come first, so that no deletion cascades far."""
    waiting = _linked_rows(tenant)

    def referrers_first(model: type[Model]) -> Iterator[QuerySet[Any]]:
        if (rows := waiting.pop(model, None)) is not None:
            for relation in get_candidate_relations_to_delete(model._meta):
                yield from referrers_first(relation.related_model)  # type: ignore[arg-type]
            yield rows

    return list(referrers_first(Tenant))


def _linked_rows(tenant: Tenant) -> dict[type[Model], QuerySet[Any]]:
    """What deleting the tenant cascades to, each table reached by its shortest ways."""
    found: dict[type[Model], QuerySet[Any]] = {Tenant: Tenant.objects.filter(pk=tenant.pk)}
    parents = list(found)
    while parents:
        ways: dict[type[Model], list[Q]] = {}
        for parent in parents:
            relations: Any = get_candidate_relations_to_delete(parent._meta)
            for relation in relations:
                if relation.on_delete is CASCADE and relation.related_model not in found:
                    way = Q(**{f"{relation.field.name}__in": found[parent]})
                    ways.setdefault(relation.related_model, []).append(way)
        found |= {model: model._base_manager.filter(reduce(or_, q)) for model, q in ways.items()}
        parents = list(ways)
    return found


def _can_own_rows(tenant: Tenant, model: type[Model]) -> bool:
    """Not in a table whose column could never hold this tenant's external id."""
    try:
        with tenant_scope(tenant, read_only=True):
            model._base_manager.exists()
    except DatabaseError as error:
        if not is_unlinked(error):
            raise
        return False
    return True


def _under_row_security() -> list[type[Model]]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relname FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid"
            " WHERE polname = %s AND obj_description(pg_policy.oid, 'pg_policy') <> %s",
            [MARKER_POLICY, EVERY_ROW],
        )
        tables = {table for (table,) in cursor.fetchall()}
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.db_table in tables and not model._meta.proxy]
