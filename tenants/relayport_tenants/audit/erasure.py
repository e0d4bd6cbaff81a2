"""Removes data from the audit log, by erasing a person's details or by expiring old entries.

Both seal a new entry that lists what was removed, so that the chain can still be verified.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any
from uuid import UUID

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_tenants.audit import canonical, indexing
from relayport_tenants.audit.changes import SYSTEM, Staff, change_entry
from relayport_tenants.audit.inspection import record_fault
from relayport_tenants.audit.keys import signature_fault, trusted_keys
from relayport_tenants.audit.mentions import entries_about
from relayport_tenants.audit.models import SEALED, AuditEntry, Chain, searchable
from relayport_tenants.audit.sealing import into_chain, seal_chain, sealing_lock
from relayport_tenants.audit.stored import as_records, checkpoint_of, entries_between
from relayport_tenants.audit.verification import Fault
from relayport_tenants.base.conf import Setting

# Days for which entries are kept; 0 keeps them for ever.
RETENTION_DAYS: Setting[int] = Setting("RELAYPORT_AUDIT_RETENTION_DAYS", 7 * 365)

BATCH_SIZE = 2000
MAX_DAYS = 100 * 365
# Waiting until a day's worth is due makes one expiry entry a day rather than one a sweep.
EXPIRY_SLACK = timedelta(days=1)


def refuse_bad_erasure(by: Staff, actor_id: str, reference: str) -> None:
    if not actor_id:
        raise ValidationError({"actor_id": _("Give the id of the person to erase.")})
    # Either would write the id straight back into the log.
    if actor_id == by.actor_id:
        raise ValidationError({"actor_id": _("You cannot erase yourself. Ask a colleague.")})
    if actor_id.casefold() in reference.casefold():
        raise ValidationError({"reference": _("Leave the person's id out of the reference.")})


def erase_details(
    by: Staff,
    tenant_id: int | None,
    actor_id: str,
    *,
    reference: str = "",
    erase_copies: Callable[[list[UUID]], object] = lambda call_ids: None,
) -> int:
    """Blank actor, arguments and result in entries by or about a person, and count them.

    Each batch commits together with `erase_copies`, so running it again finishes an erasure
    that was interrupted.
    """
    refuse_bad_erasure(by, actor_id, reference)
    if not seal_chain(tenant_id):
        return 0
    sealed = AuditEntry.objects.filter(SEALED, Q(tenant_id=tenant_id))
    about = [entry.pk for entry in entries_about(actor_id, sealed)]
    return sum(
        _blank(by, tenant_id, entries.order_by("at", "id"), reference, erase_copies)
        for entries in (
            sealed.filter(searchable("actor_id"), actor_id=actor_id),
            sealed.filter(pk__in=about, erased_by=None),
        )
    )


def _blank(
    by: Staff,
    tenant_id: int | None,
    entries: QuerySet[AuditEntry],
    reference: str,
    erase_copies: Callable[[list[UUID]], object],
) -> int:
    erased = 0
    while True:
        with sealing_lock():
            chain = seal_chain(tenant_id)
            if not chain:
                return erased
            _refuse_if_halted(chain)
            batch = list(entries.values_list("pk", "sequence", "call_id", "kind")[:BATCH_SIZE])
            if not batch:
                return erased
            ids, sequences = [row[0] for row in batch], [row[1] for row in batch]
            after = {"entries": len(ids), "reference": reference}
            note = _log_removal(by, chain, canonical.ERASE, {"entries": sorted(sequences)}, after)
            blanks = dict.fromkeys(canonical.DETAIL_FIELDS, "") | {"salt": None}
            AuditEntry.objects.filter(pk__in=ids).update(erased_by=note.sequence, **blanks)
            indexing.forget(tenant_id, ids)
            # A staff change may carry the id of someone else's call, such as one that it settles.
            erase_copies(
                list({call for *_row, call, kind in batch if kind != AuditEntry.Kind.STAFF})
            )
            erased += len(ids)


def expire_batch(by: Staff, chain: Chain, before: datetime) -> int:
    """Delete some entries older than `before` from the start of a chain; returns how many."""
    with sealing_lock():
        chain.refresh_from_db()
        _refuse_if_halted(chain)
        start, limit = chain.expired_through, canonical.time_text(before)
        oldest = entries_between(chain, start, start + BATCH_SIZE)
        records = as_records(oldest, (*canonical.HASHED_FIELDS, "hash"))
        due = list(takewhile(lambda entry: (entry["at"] or "") < limit, records))
        if not due:
            return 0
        # Deleting changed entries would destroy the evidence, or obey a forged date.
        if fault := _first_fault(chain.expired_hash, due):
            record_fault(chain, fault)
            return 0
        chain.expired_through, chain.expired_hash = due[-1]["sequence"], due[-1]["hash"]
        removed = {"from": start + 1, "through": chain.expired_through, "hash": chain.expired_hash}
        _log_removal(
            by, chain, canonical.EXPIRE, removed, {"entries": len(due), "older_than": limit}
        )
        chain.save(update_fields=["expired_through", "expired_hash"])
        expired = entries_between(chain, start, chain.expired_through)
        ids = list(expired.values_list("pk", flat=True))
        expired.delete()
        indexing.forget(chain.tenant_id, ids)
        return len(due)


def expire_older_than(by: Staff, chain: Chain, days: int) -> int:
    """Delete entries older than `days`, and return how many.

    It stops at an entry that has been tampered with, which `chain.fault` then names.
    """
    if not 0 <= days <= MAX_DAYS:
        raise ValidationError(_("Give an age of 0 to %(most)s days.") % {"most": MAX_DAYS})
    before, total = timezone.now() - timedelta(days=days), 0
    seal_chain(chain.tenant_id)
    while count := expire_batch(by, chain, before):
        total += count
    return total


def expire_due() -> bool:
    """Apply retention to one chain; True when more may be due."""
    if not RETENTION_DAYS.value:
        return False
    before = timezone.now() - timedelta(days=RETENTION_DAYS.value)
    overdue = AuditEntry.objects.filter(
        chain=OuterRef("pk"), sequence=OuterRef("expired_through") + 1, at__lt=before - EXPIRY_SLACK
    )
    chain = Chain.objects.filter(Exists(overdue), halted=False, fault="").first()
    if not chain:
        return False
    # Check the signature first. Otherwise `expire_batch` would find the bad checkpoint, roll back
    # its own record of the fault, and be tried again on every sweep.
    if fault := signature_fault(checkpoint_of(chain), trusted_keys()):
        record_fault(chain, fault)
    else:
        expire_batch(SYSTEM, chain, before)
    return True


def _first_fault(previous_hash: str, entries: list[canonical.Record]) -> str:
    for entry in entries:
        if canonical.entry_hash(previous_hash, entry) != entry["hash"]:
            return str(Fault(_("It was changed after it was sealed."), entry["sequence"]))
        previous_hash = entry["hash"]
    return ""


def _log_removal(
    by: Staff, chain: Chain, action: str, removed: dict[str, Any], after: dict[str, Any]
) -> AuditEntry:
    """Write and seal the entry that lists what is being removed."""
    note = into_chain(chain, change_entry(by, action, after=after))
    note.kind, note.removed_json = AuditEntry.Kind.ERASURE, orjson.dumps(removed).decode()
    note.save()
    _refuse_if_halted(seal_chain(chain.tenant_id) or chain)
    note.refresh_from_db(fields=["sequence"])
    return note


def _refuse_if_halted(chain: Chain) -> None:
    if chain.halted:
        message = _("Nothing can be removed while sealing is halted. %(fault)s")
        raise ValidationError(message, params={"fault": chain.fault})
