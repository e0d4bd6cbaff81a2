"""The path from a model to the tenant that owns each of its rows."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.constants import LOOKUP_SEP
from django.utils.translation import gettext as _

from relayport_tenants.isolation.row_refusals import UnlinkedTenant
from relayport_tenants.models import Tenant


class TenantPath:
    """It ends at a foreign key to our `Tenant`, or at whatever holds the tenant's external id."""

    def __init__(self, model: type[models.Model], path: str) -> None:
        self.path = path
        self.steps: list[Any] = []
        for name in path.split(LOOKUP_SEP):
            if self.steps:
                model = self.steps[-1].related_model
            step: Any = model and model._meta.get_field(name)
            if not step or not step.concrete or step.many_to_many:
                raise TypeError(
                    _("tenant: %(path)s must follow foreign keys only.") % {"path": path}
                )
            self.steps.append(step)

    @property
    def first(self) -> Any:
        return self.steps[0]

    @property
    def is_direct(self) -> bool:
        return len(self.steps) == 1

    def value(self, tenant: Tenant) -> Any:
        """What the last column holds in this tenant's rows."""
        last = self.steps[-1]
        if last.related_model is Tenant:
            return getattr(tenant, last.target_field.attname)
        try:
            value = last.to_python(tenant.external_id)
        except ValidationError:
            raise UnlinkedTenant from None
        # Only one spelling counts, or the tenants "7" and "007" would share rows.
        if not tenant.external_id or str(value) != tenant.external_id:
            raise UnlinkedTenant
        return value

    def own(self, rows: Any, tenant: Tenant) -> Any:
        """Postgres checks this too, but a table that was opened as `Shared` would let all by."""
        return rows.filter(**{self.path: self.value(tenant)})

    def own_parents(self, rows: Any, tenant: Tenant) -> Any:
        """Among the rows that the first step may point to."""
        return rows.filter(**{self.path.partition(LOOKUP_SEP)[2]: self.value(tenant)})
