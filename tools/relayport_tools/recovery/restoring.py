"""What a restored database must not do.

The original ran on after the backup was taken. It may have sent any write to another system that
the backup shows as unfinished, so the copy sends none of them and a person settles each.
"""

from django.db import connection, transaction
from django.db.models.functions import Now
from django.utils import translation

from relayport_tenants.audit.changes import SYSTEM
from relayport_tools.jobs.decisions import record_decision
from relayport_tools.jobs.ending import fail
from relayport_tools.jobs.models import Approval, Job
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.keys import mark_unknown
from relayport_tools.pipeline.verdict import OutcomeUnknown

# An empty table that `relayport restore` leaves, until the writes have been held.
RESTORED_MARK = "relayport_restored"


def is_newly_restored() -> bool:
    return RESTORED_MARK in connection.introspection.table_names()


@transaction.atomic
def hold_unfinished_writes() -> int:
    """Returns how many writes wait to be settled, those held before the backup included."""
    jobs = Job.objects.filter(is_external_write=True, status__in=Job.OPEN)
    for job in jobs.select_related("tenant").select_for_update(of=["self"], no_key=True):
        with translation.override(job.tenant.django_language):
            # A request that waited may have been approved and sent, so it cannot be approved again.
            record_decision(SYSTEM, job, Approval.Status.EXPIRED)
            fail(job, OutcomeUnknown())
    running = IdempotencyKey.objects.filter(status=IdempotencyKey.Status.RUNNING)
    running.update(lease_until=Now())
    mark_unknown(running)
    # The original may have resent one, and the other system forgets its keys after a while.
    held = IdempotencyKey.objects.unknown().update(may_resend=False)
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS {RESTORED_MARK}")
    return held
