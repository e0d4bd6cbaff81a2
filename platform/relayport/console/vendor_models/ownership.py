"""Which tenant a row of a vendor's model belongs to."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.contrib.admin.utils import NotRelationField, get_fields_from_path
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db.models import QuerySet

from relayport.console.access import Access
from relayport.console.site import site
from relayport_tenants.models import Tenant


class Owner:
    """A path along foreign keys. It ends at a `Tenant`, or at a value that is an external id."""

    def __init__(self, model: Any, path: str) -> None:
        self.path = model._meta.pk.name if path == "pk" else path
        self.steps: list[Any] = get_fields_from_path(model, self.path)
        if not all(step.concrete and not step.many_to_many for step in self.steps):
            raise NotRelationField(path)
        self.end: Any = self.steps[-1]
        self.target: Any = getattr(self.end, "target_field", self.end)
        self.is_external = self.target.model is not Tenant

    @property
    def own_field(self) -> Any:
        """The model's own column that names the tenant. None if it belongs through a parent."""
        return self.end if len(self.steps) == 1 else None

    def key_for(self, tenant: Tenant) -> Any:
        if not self.is_external:
            return getattr(tenant, self.target.attname)
        # Row security compares the text, so `007` is not customer 7 here either.
        with suppress(ValidationError):
            key = self.target.to_python(tenant.external_id)
            if tenant.external_id and str(key) == tenant.external_id:
                return key
        return None

    def key_of(self, row: Any) -> Any:
        for step in self.steps[:-1]:
            row = getattr(row, step.name, None)
        return getattr(row, self.end.attname, None)

    def tenant_of(self, row: Any) -> Tenant | None:
        """A customer that is not onboarded gets an unsaved tenant, to keep its rows apart too."""
        if (key := self.key_of(row)) in (None, ""):
            return None
        if self.is_external:
            return Tenant.objects.filter(external_id=str(key)).first() or Tenant(
                external_id=str(key)
            )
        for step in self.steps if self.end.is_relation else self.steps[:-1]:
            row = getattr(row, step.name)
        return row

    def rows_of(self, rows: QuerySet[Any], tenants: Iterable[Tenant]) -> QuerySet[Any]:
        keys = [key for tenant in tenants if (key := self.key_for(tenant)) is not None]
        return rows.filter(**{f"{self.path}__in": keys})

    def limit(self, rows: QuerySet[Any], access: Access, tenant: Tenant | None) -> QuerySet[Any]:
        if tenant:
            return self.rows_of(rows, [tenant])
        return rows if access.all_tenants else self.rows_of(rows, access.tenants)


def declared_owner(model_admin: Any) -> Owner | None:
    if path := getattr(model_admin, "tenant_field", None):
        with suppress(FieldDoesNotExist, NotRelationField):
            return Owner(model_admin.model, path)
    return None


def is_shared(model: Any) -> bool:
    return model in site.model_admins and site.model_admins[model].is_shared


def owner_of(model: Any, seen: tuple[Any, ...] = ()) -> Owner | None:
    """As its admin says, or else by a foreign key to a tenant, a customer or an owned parent."""
    admins = site.model_admins
    # The staff list names no tenant, yet a host's users may each belong to a customer.
    if model in admins and (admins[model].tenant_field or is_shared(model)):
        return declared_owner(admins[model])
    owners = filter(None, map(declared_owner, admins.values()))
    roots = {
        o.target.model: o.target.name for o in owners if o.end.is_relation or o.end.primary_key
    }
    roots[Tenant] = "id"
    if model in roots:
        return Owner(model, roots[model])
    keys = [field for field in model._meta.concrete_fields if field.is_relation]
    for key in sorted(keys, key=lambda key: (key.name != "tenant", key.null)):
        if key.related_model in roots:
            return Owner(model, key.name)
    for key in keys:
        is_parent = not key.null and key.related_model not in (model, *seen)
        if is_parent and (parent := owner_of(key.related_model, (model, *seen))):
            return Owner(model, f"{key.name}__{parent.path}")
    return None


def visible(rows: QuerySet[Any], access: Access, tenant: Tenant | None) -> QuerySet[Any]:
    """Rows whose owner cannot be told may be anyone's, so limited staff get none."""
    if owner := owner_of(rows.model):
        return owner.limit(rows, access, tenant)
    return rows if access.all_tenants or is_shared(rows.model) else rows.none()
