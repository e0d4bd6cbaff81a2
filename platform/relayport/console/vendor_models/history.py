"""Writes changes to a vendor's rows to the audit log."""

from collections.abc import Collection
from typing import Any

from django.db.models import BinaryField

from relayport.console.access import staff_access
from relayport_tenants.audit.changes import record_change
from relayport_tenants.base.redaction.rule import HIDDEN, is_secret_name
from relayport_tenants.models import Tenant
from relayport_tenants.secrets import CiphertextField, SometimesEncryptedField

Values = dict[str, Any]
OPAQUE = (BinaryField, CiphertextField, SometimesEncryptedField)


def values_of(row: Any) -> Values:
    values = {field.name: field.value_from_object(row) for field in row._meta.concrete_fields}
    for field in row._meta.many_to_many:
        values[field.name] = sorted(str(each.pk) for each in field.value_from_object(row))
    return values


def is_secret(field: Any, sensitive: Collection[str]) -> bool:
    return field.name in sensitive or isinstance(field, OPAQUE) or is_secret_name(field.name)


def log_row(
    request: Any,
    model: Any,
    tenant: Tenant | None,
    before: Values | None,
    after: Values | None,
    sensitive: Collection[str],
) -> None:
    """None is a row that does not exist. If nothing changed, nothing is logged."""
    if before == after:
        return
    pk = (after or before or {})[model._meta.pk.name]
    verb = "create" if before is None else "delete" if after is None else "update"

    def shown(values: Values | None, other: Values | None) -> Values | None:
        return values and {
            name: HIDDEN if is_secret(model._meta.get_field(name), sensitive) else value
            for name, value in values.items()
            if other is None or other[name] != value
        }

    record_change(
        staff_access(request).staff,
        f"{model._meta.label_lower}.{verb}",
        tenant=tenant if tenant and tenant.pk else None,
        record_id=pk,
        before=shown(before, after),
        after=shown(after, before),
    )
