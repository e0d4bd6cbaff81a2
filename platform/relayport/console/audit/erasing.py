"""Erases a person from the log, and from every other place that keeps a copy of their calls."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q
from django.utils import translation
from django.utils.translation import gettext as _

from relayport.members import end_access, erase_member
from relayport_events.erasure import erase_event_data
from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.erasure import erase_details, refuse_bad_erasure
from relayport_tenants.audit.mentions import entries_about
from relayport_tenants.audit.models import SEALED, UNSEALED, AuditEntry, Chain, searchable
from relayport_tenants.audit.sealing import seal_chain
from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.members.blocking import erase_block
from relayport_tenants.models import BlockedActor, Member, Tenant
from relayport_tools.jobs.erasure import erase_jobs
from relayport_tools.jobs.models import Approval
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.sensitive import from_storage, stored_like

KEYS_AT_ONCE = 100


def erase_person(by: Staff, chain: Chain, actor_id: str, reference: str = "") -> int:
    """Returns the number of entries erased. The chain's tenant may have been deleted."""
    tenant = Tenant.objects.filter(pk=chain.tenant_id or 0).first()

    def erase_copies(call_ids: list[UUID]) -> None:
        if tenant:
            erase_jobs(call_ids)
            Approval.objects.filter(job__call_id__in=call_ids).update(note="")
            erase_event_data(call_ids)
            _erase_stored_answers(tenant, call_ids)

    refuse_bad_erasure(by, actor_id, reference)
    if tenant:
        # First, so that the entries which this writes are erased with the rest.
        end_access(by, tenant, actor_id)
    erased = erase_details(
        by, chain.tenant_id, actor_id, reference=reference, erase_copies=erase_copies
    )
    if tenant:
        _erase_unresolved_writes(tenant, actor_id)
        erase_block(tenant, actor_id)
        erase_member(tenant, actor_id)
    return erased


def what_stays() -> list[str]:
    return [
        _(
            "The fixed part of each entry: its time, tool, outcome, approval id, idempotency key, "
            "record id and token name."
        ),
        _(
            "A block on the person, under a hash of the id. Whoever knows the id can find the "
            "block. Later calls in their name are logged with the id again."
        ),
        _(
            "Other people's calls that mention the person, and notes that give only their name, "
            "or an id that is a plain word or number."
        ),
        _("A staff member's account, the records that tools keep, backups and earlier exports."),
    ]


def other_chains(chain: Chain, actor_id: str, tenant_ids: Collection[int] | None) -> list[Chain]:
    """The chains besides this one that hold the id, among those of `tenant_ids` (None is all)."""
    if not actor_id:
        return []
    visible = Q() if tenant_ids is None else Q(tenant_id__in=tenant_ids)
    entries = AuditEntry.objects.filter(visible)
    found: set[int | None] = set()
    for people in (BlockedActor.objects.filter(visible), Member.objects.filter(visible)):
        found.update(people.filter(actor_id=actor_id).values_list("tenant", flat=True))
    # Sealed and unsealed entries have different indexes.
    for part in (entries.filter(SEALED), entries.filter(UNSEALED)):
        theirs = part.filter(searchable("actor_id"), actor_id=actor_id)
        found.update(theirs.values_list("tenant", flat=True).distinct())
        found.update(entry.tenant_id for entry in entries_about(actor_id, part))
    found.discard(chain.tenant_id)
    wanted = Q(tenant_id__in=found) | Q(tenant=None) if None in found else Q(tenant_id__in=found)
    chains = list(Chain.objects.filter(wanted))
    # A chain begins when its first entry is sealed.
    chains += filter(None, map(seal_chain, found - {other.tenant_id for other in chains}))
    return sorted(chains, key=lambda other: other.tenant_slug)


def _erase_stored_answers(tenant: Tenant, call_ids: list[UUID]) -> None:
    """The keys and their fingerprints stay, so that a replay still does not run again."""
    with translation.override(tenant.django_language):
        message = _("This was already handled. Its details have since been erased.")
    done = IdempotencyKey.objects.filter(tenant=tenant, status=IdempotencyKey.Status.DONE)
    ids = list(done.filter(call_id__in=call_ids).values_list("pk", flat=True))
    for start in range(0, len(ids), KEYS_AT_ONCE):
        keys = list(done.filter(pk__in=ids[start : start + KEYS_AT_ONCE]))
        for key in keys:
            key.result_json = _bare_answer(key, message)
        IdempotencyKey.objects.bulk_update(keys, ["result_json"])


def _bare_answer(key: IdempotencyKey, message: str) -> str:
    if key.error_code:
        return encode({"error": {"code": key.error_code, "message": message}}).decode()
    answer = decode(from_storage(key.result_json))
    bare = {"ok": answer["ok"], "id": answer["id"], "message": message, "truncated": True}
    # The id may be the very secret for which the answer was encrypted.
    return stored_like(key.result_json, encode(bare).decode())


def _erase_unresolved_writes(tenant: Tenant, actor_id: str) -> None:
    """Found by actor, since a write whose process died may have no entry in the log yet."""
    unresolved = IdempotencyKey.objects.filter(~Q(status=IdempotencyKey.Status.DONE), tenant=tenant)
    for key in unresolved.filter(pending_entry__actor_id=actor_id):
        blanks = dict.fromkeys(("actor_id", "actor_json", "arguments_json"), "")
        unresolved.filter(pk=key.pk).update(pending_entry=(key.pending_entry or {}) | blanks)
