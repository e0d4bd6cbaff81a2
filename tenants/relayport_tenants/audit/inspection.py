"""Verifies audit chains in the database, and stores the result for the console to show."""

import logging

from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_tenants.audit.keys import trusted_keys
from relayport_tenants.audit.models import SEALED, AuditEntry, Chain
from relayport_tenants.audit.sealing import CHECK_EVERY
from relayport_tenants.audit.stored import ExpiredWhileReading, records_of
from relayport_tenants.audit.verification import Fault, Verifier

logger = logging.getLogger("relayport.audit")

CHECKED_AT_ONCE = 50_000


def check_chain(chain: Chain) -> str:
    """Verify a chain. Returns the first fault, or an empty string if the chain is intact."""
    chain.refresh_from_db()
    verifier, fault = Verifier(trusted_keys()), ""
    try:
        for batch in records_of(chain):
            for record in batch:
                verifier.add(record)
        _refuse_uncovered_entries(chain)
    except ExpiredWhileReading:
        return check_chain(chain)
    except Fault as found:
        fault = str(found)
    record_fault(chain, fault)
    return fault


def check_or_schedule(chain: Chain) -> bool:
    """Check a short chain now, and return True. A long one is left to the sweeper's next round."""
    if chain.length - chain.expired_through <= CHECKED_AT_ONCE:
        check_chain(chain)
        return True
    chain.check_due_at = timezone.now()
    chain.save(update_fields=["check_due_at"])
    return False


def check_next_due() -> bool:
    due = Chain.objects.filter(check_due_at__lte=timezone.now())
    if chain := due.order_by("check_due_at").first():
        # Postpone the next check first, so that a second sweeper picks another chain, and an error
        # in this chain does not hold up the others.
        if due.filter(pk=chain.pk).update(check_due_at=timezone.now() + CHECK_EVERY):
            check_chain(chain)
        return True
    return False


def record_fault(chain: Chain, fault: str) -> None:
    if fault:
        logger.error("Audit chain %s is not whole: %s", chain.pk, fault)
    stored = Chain.objects.filter(pk=chain.pk)
    if not fault:
        # A long or frozen check must not clear a fault that was found since it began.
        stored = stored.filter(fault=chain.fault)
    chain.fault, chain.checked_at = fault, timezone.now()
    chain.check_due_at = chain.checked_at + CHECK_EVERY
    stored.update(fault=fault, checked_at=chain.checked_at, check_due_at=chain.check_due_at)


def _refuse_uncovered_entries(chain: Chain) -> None:
    """Fail on rows that are marked as sealed but lie outside the signed chain.

    The console would show them as sealed, though no export would include them.
    """
    inside = Q(
        chain=chain, sequence__gt=F("chain__expired_through"), sequence__lte=F("chain__length")
    )
    strays = AuditEntry.objects.filter(SEALED & Q(tenant_id=chain.tenant_id)).exclude(inside)
    for sequence in strays.values_list("sequence", flat=True)[:1]:
        raise Fault(_("The checkpoint does not cover it."), sequence)
