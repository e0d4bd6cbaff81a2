"""Use cases for a tenant's block list. Bad values raise Django's `ValidationError`."""

from django.db import transaction

from relayport_tenants.audit.changes import Staff, record_change, snapshot
from relayport_tenants.models import BlockedActor, Tenant

_LOGGED = ("actor_id", "reason")


@transaction.atomic
def block_actor(by: Staff, tenant: Tenant, *, actor_id: str, reason: str = "") -> BlockedActor:
    """Holds from the next call, and for jobs that have not started."""
    block = BlockedActor(tenant=tenant, actor_id=actor_id, reason=reason)
    block.full_clean()
    block.save()
    after = snapshot(block, _LOGGED)
    record_change(by, "actor.block", tenant=tenant, record_id=block.pk, after=after)
    return block


@transaction.atomic
def unblock_actor(by: Staff, block: BlockedActor) -> None:
    before = snapshot(block, _LOGGED)
    record_change(by, "actor.unblock", tenant=block.tenant, record_id=block.pk, before=before)
    block.delete()
