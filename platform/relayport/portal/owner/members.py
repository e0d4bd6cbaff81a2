"""What an owner may change about a member."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from relayport.members import update_member
from relayport_tenants.audit.changes import Staff
from relayport_tenants.members.access import may_act
from relayport_tenants.models import Member, Tenant


@transaction.atomic
def update_as_owner(by: Staff, member: Member, **changes: Any) -> Member:
    # Locked, or two owners could remove each other at once.
    list(Tenant.objects.select_for_update(no_key=True).filter(pk=member.tenant_id))
    member.refresh_from_db()
    if member.actor_id != by.member_id and changes.get("email", member.email) != member.email:
        # Whoever sets the address can sign in as that person, and approve in their name.
        raise ValidationError({"email": _("Only support can change another person’s address.")})
    stays = changes.get("active", True) and changes.get("access", "owner") == Member.Access.OWNER
    if member.is_owner and member.active and not stays and not _has_fellow_owner(member):
        raise ValidationError(_("This is the last active owner. Make someone else an owner first."))
    return update_member(by, member, **changes)


def _has_fellow_owner(member: Member) -> bool:
    owners = member.tenant.members.filter(access=Member.Access.OWNER).exclude(pk=member.pk)
    return any(may_act(other) and other.is_owner for other in owners)
