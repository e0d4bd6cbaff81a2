"""Which of members' writes need an approval. All do, until an owner frees one."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.registry import named_tools
from relayport_tools.models import FreedTool


@transaction.atomic
def set_needs_approval(by: Staff, tenant: Tenant, tool_name: str, needed: bool) -> None:
    """Requests that are already waiting go on waiting."""
    if needed:
        has_changed = bool(tenant.freed_tools.filter(tool=tool_name).delete()[0])
    else:
        [tool] = named_tools([tool_name])
        if not tool.is_write or tool.follows_jobs:
            raise ValidationError(_("%(name)s never needs an approval.") % {"name": tool.name})
        has_changed = FreedTool.objects.get_or_create(tenant=tenant, tool=tool.name)[1]
    if has_changed:
        before, after = {"needs_approval": not needed}, {"needs_approval": needed}
        record_change(
            by, "tool.approval", tenant=tenant, record_id=tool_name, before=before, after=after
        )
