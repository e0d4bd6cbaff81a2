"""Verifies chains where they are stored, and keeps what it finds for admin to show."""

import logging
from collections.abc import Iterator

from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_tenants.audit.keys import trusted_keys
from relayport_tenants.audit.models import SEALED, AuditEntry, Chain
from relayport_tenants.audit.sealing import CHECK_EVERY
from relayport_tenants.audit.stored import Overtaken, records_of
from relayport_tenants.audit.verification import Fault, Verifier

logger = logging.getLogger(__name__)


def check_chain(chain: Chain) -> str:
    """The first fault; empty when the chain is whole."""
    for _step in _check(chain):
        pass
    return chain.fault


def record_fault(chain: Chain, fault: str) -> None:
    if fault:
        logger.error("Audit chain %s is not whole: %s", chain.pk, fault)
    chain.fault, chain.checked_at = fault, timezone.now()
    chain.check_due_at = chain.checked_at + CHECK_EVERY
    chain.save(update_fields=["fault", "checked_at", "check_due_at"])


class Rounds:
    """Checks the chains that are due, a batch at a step, so that sealing is never kept waiting."""

    def __init__(self) -> None:
        self.steps: Iterator[bool] = iter(())

    def step(self) -> None:
        if next(self.steps, False):
            return
        due = Chain.objects.filter(check_due_at__lte=timezone.now()).order_by("check_due_at")
        if chain := due.first():
            self.steps = _check(chain)
            next(self.steps, False)


def _check(chain: Chain) -> Iterator[bool]:
    chain.refresh_from_db()
    verifier = Verifier(trusted_keys())
    try:
        for batch in records_of(chain):
            for record in batch:
                verifier.add(record)
            if len(batch) > 1:
                yield True
        _refuse_strays(chain)
    except Overtaken:
        yield from _check(chain)
    except Fault as fault:
        record_fault(chain, str(fault))
    else:
        record_fault(chain, "")


def _refuse_strays(chain: Chain) -> None:
    """Rows that admin would show as sealed, though no export would hold them."""
    inside = Q(
        chain=chain, sequence__gt=F("chain__expired_through"), sequence__lte=F("chain__length")
    )
    strays = AuditEntry.objects.filter(SEALED, tenant_id=chain.tenant_id).exclude(inside)
    for sequence in strays.values_list("sequence", flat=True)[:1]:
        raise Fault(_("The checkpoint does not cover it."), sequence)
