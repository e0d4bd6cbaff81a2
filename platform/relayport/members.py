"""Use cases for a tenant's members. Bad values raise Django's `ValidationError`."""

from typing import Any

from django.db import transaction

from relayport_tenants.audit.changes import Staff
from relayport_tenants.members.blocking import block_actor
from relayport_tenants.members.records import change_member, create_member, end_sign_ins
from relayport_tenants.models import BlockedActor, Member, Tenant


def add_member(by: Staff, tenant: Tenant, **fields: Any) -> Member:
    return create_member(by, tenant, **fields)


@transaction.atomic
def update_member(by: Staff, member: Member, **changes: Any) -> Member:
    """Deactivating ends all that the member holds, for good."""
    change_member(by, member, **changes)
    if "active" in changes and not member.active:
        end_sign_ins(member)
    return member


@transaction.atomic
def block_person(by: Staff, tenant: Tenant, *, actor_id: str, reason: str = "") -> BlockedActor:
    """Ends all that the person holds, whether or not they are a member."""
    return block_actor(by, tenant, actor_id=actor_id, reason=reason)
