"""Use cases for tenants. Bad values raise Django's `ValidationError`."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, apply_change, record_change, snapshot
from relayport_tenants.models import Tenant

EDITABLE = ("name", "timezone", "language", "external_id", "status", "sandbox", "outbound_allow")


@transaction.atomic
def create_tenant(by: Staff, *, slug: str, name: str, **fields: Any) -> Tenant:
    tenant = Tenant(slug=slug, name=name, **fields)
    tenant.full_clean()
    tenant.save()
    after = snapshot(tenant, ("slug", *EDITABLE))
    record_change(by, "tenant.create", tenant=tenant, record_id=tenant.pk, after=after)
    return tenant


@transaction.atomic
def update_tenant(by: Staff, tenant: Tenant, **changes: Any) -> Tenant:
    if changes.pop("slug", tenant.slug) != tenant.slug:
        raise ValidationError({"slug": _("A slug cannot change: clients hold it in their URLs.")})
    apply_change(by, "tenant.update", tenant, changes, tenant=tenant)
    return tenant
