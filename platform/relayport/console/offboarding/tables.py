"""Which tables hold a tenant's rows, ours and the vendor's alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connection
from django.db.models import CASCADE, Field, Model, Q, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete

from relayport_tenants.isolation.policies import MARKER_POLICY, Access
from relayport_tenants.isolation.row_refusals import is_unlinked
from relayport_tenants.models import Tenant
from relayport_tenants.scope import tenant_scope

OWN_PACKAGES = ("relayport", "relayport_events", "relayport_tenants", "relayport_tools")


@dataclass(frozen=True)
class TenantTable:
    rows: QuerySet[Any]
    # The vendor's own customer records: only row security ties them to the tenant. They are read
    # in tenant scope, and outlive the tenant, which is just that customer's connector.
    by_external_id: bool = False
    # Concrete models that this one inherits from, but whose own tables lead to no tenant.
    bases: tuple[type[Model], ...] = ()

    @property
    def model(self) -> type[Model]:
        return self.rows.model

    @property
    def label(self) -> str:
        return self.model._meta.label_lower

    @property
    def is_relayports(self) -> bool:
        return self.model.__module__.partition(".")[0] in OWN_PACKAGES

    @property
    def fields(self) -> list["Field[Any, Any]"]:
        models = (*self.bases, self.model)
        return [field for model in models for field in model._meta.local_concrete_fields]


def tenant_tables(tenant: Tenant) -> list[TenantTable]:
    linked = _linked_rows(tenant)
    found = [
        TenantTable(rows, bases=tuple(b for b in model._meta.get_parent_list() if b not in linked))
        for model, rows in linked.items()
    ]
    if tenant.external_id:
        found += [
            TenantTable(model._base_manager.all(), by_external_id=True)
            for model in _under_row_security()
            if model not in linked and _can_own_rows(tenant, model)
        ]
    return sorted(found, key=lambda tenant_table: tenant_table.label)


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
    """What deleting the tenant cascades to: by the shortest ways, and by those with one detour.

    Every way could be too many to list. The deletion stops if it meets a row that these miss.
    """
    links: dict[type[Model], list[_Link]] = {Tenant: []}
    depth: dict[type[Model], int] = {Tenant: 0}
    nearest_first = list(depth)
    for parent in nearest_first:
        for model, link in _links_from(parent):
            if model not in depth:
                depth[model] = depth[parent] + 1
                nearest_first.append(model)
            links.setdefault(model, []).append(link)

    shortest: dict[type[Model], QuerySet[Any]] = {Tenant: Tenant.objects.filter(pk=tenant.pk)}
    found = dict(shortest)
    for model in nearest_first[1:]:
        ways = [x.to(shortest[x.parent]) for x in links[model] if depth[x.parent] < depth[model]]
        shortest[model] = model._base_manager.filter(reduce(or_, ways))
    for model in nearest_first[1:]:
        ways = [
            link.to((found if depth[link.parent] < depth[model] else shortest)[link.parent])
            for link in links[model]
        ]
        rows = model._base_manager.filter(reduce(or_, ways))
        # A row that names a tenant is that tenant's, whatever else it refers to.
        owners = [link for link in links[model] if link.parent is Tenant]
        if not owners:
            found[model] = rows
        elif all(link.is_optional for link in owners):
            found[model] = shortest[model] | rows.filter(**{link.name: None for link in owners})
        else:
            found[model] = shortest[model]
    return found


@dataclass(frozen=True)
class _Link:
    """A foreign key that cascades from `parent`, or a `GenericRelation` on `parent`."""

    parent: type[Model]
    field: Any

    @property
    def name(self) -> str:
        return str(self.field.name)

    @property
    def is_optional(self) -> bool:
        return bool(self.field.null)

    def to(self, parents: QuerySet[Any]) -> Q:
        if self.field.concrete:
            return Q(**{f"{self.name}__in": parents})
        return Q(pk__in=parents.values(f"{self.name}__pk"))


def _links_from(parent: type[Model]) -> Iterator[tuple[type[Model], _Link]]:
    relations: Any = get_candidate_relations_to_delete(parent._meta)
    for relation in relations:
        if relation.on_delete is CASCADE:
            yield relation.related_model, _Link(parent, relation.field)
    for field in parent._meta.private_fields:
        if hasattr(field, "bulk_related_objects"):  # As Django's own deletion knows them.
            yield field.related_model, _Link(parent, field)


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
            "SELECT relname, obj_description(pg_policy.oid, 'pg_policy')"
            " FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid WHERE polname = %s",
            [MARKER_POLICY],
        )
        opened = cursor.fetchall()
    tables = {table for table, condition in opened if Access.of(condition) is Access.TENANT_OWNED}
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.db_table in tables and not model._meta.proxy]
