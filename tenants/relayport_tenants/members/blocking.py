"""Use cases for a tenant's block list. Bad values raise Django's `ValidationError`."""

import re
from hashlib import sha256

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, record_change, snapshot
from relayport_tenants.members.records import ERASED_PREFIX, end_sign_ins
from relayport_tenants.models import BlockedActor, Tenant

_LOGGED = ("actor_id", "reason")


def erased_id(tenant_id: int, actor_id: str) -> str:
    """`relayport_open_call` works out the same in SQL. It differs from tenant to tenant."""
    return ERASED_PREFIX + sha256(f"{tenant_id}:{actor_id}".encode()).hexdigest()


def is_erased(block: BlockedActor) -> bool:
    return bool(re.fullmatch(ERASED_PREFIX + "[0-9a-f]{64}", block.actor_id))


def is_blocked(tenant_id: int, actor_id: str) -> bool:
    ids = [actor_id, erased_id(tenant_id, actor_id)]
    return BlockedActor.objects.filter(tenant_id=tenant_id, actor_id__in=ids).exists()


@transaction.atomic
def block_actor(by: Staff, tenant: Tenant, *, actor_id: str, reason: str = "") -> BlockedActor:
    """Holds from the next call, and for jobs that have not started."""
    block = BlockedActor(tenant=tenant, actor_id=actor_id, reason=reason)
    block.clean_fields()
    if is_blocked(tenant.pk, actor_id):
        raise ValidationError({"actor_id": _("This person is already blocked.")})
    block.save()
    for member in tenant.members.filter(actor_id=actor_id):
        end_sign_ins(member)
    after = snapshot(block, _LOGGED)
    record_change(by, "actor.block", tenant=tenant, record_id=block.pk, after=after)
    return block


@transaction.atomic
def unblock_actor(by: Staff, block: BlockedActor) -> None:
    # Read again, or the id of someone who was erased meanwhile would go back into the log.
    if stored := BlockedActor.objects.select_for_update().filter(pk=block.pk).first():
        before = snapshot(stored, _LOGGED)
        record_change(by, "actor.unblock", tenant=block.tenant, record_id=block.pk, before=before)
        stored.delete()


@transaction.atomic
def erase_block(tenant: Tenant, actor_id: str) -> None:
    """Drop the id and the reason. The block stays in force, under a hash of the id."""
    block = tenant.blocked_actors.select_for_update().filter(actor_id=actor_id).first()
    # Hashing a hash would lift the block.
    if block and not is_erased(block):
        block.actor_id, block.reason = erased_id(tenant.pk, actor_id), ""
        tenant.blocked_actors.filter(actor_id=block.actor_id).delete()
        block.save(update_fields=_LOGGED)
