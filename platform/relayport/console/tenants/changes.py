"""Changing a tenant and its plan, as far as one's access allows."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils.translation import gettext as _

from relayport.console.access import Access
from relayport_tenants.models import Tenant
from relayport_tenants.tenants import update_tenant
from relayport_tools.catalogue.plans import assign_plan

# One decides whose rows a tenant sees, the other which of our networks it reaches.
PLATFORM_FIELDS = ("external_id", "outbound_allow")


@transaction.atomic
def change_tenant(access: Access, tenant: Tenant, **changes: Any) -> Tenant:
    """Returns a fresh copy; `tenant` itself stays as it was."""
    tenant = Tenant.objects.get(pk=tenant.pk)
    for field in changes.keys() & PLATFORM_FIELDS:
        if not access.all_tenants and changes[field] != getattr(tenant, field):
            message = _("Changing %(field)s needs access to all tenants.")
            raise PermissionDenied(message % {"field": field})
    if "plan" in changes:
        assign_plan(access.staff, tenant, changes.pop("plan"))
    return update_tenant(access.staff, tenant, **changes)
