from datetime import timedelta

from django.db.models.functions import Now

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.sweeping import delete_batch, sweep
from relayport_tenants.base.wakeups import wake
from relayport_tools.approvals.deciding import expire_overdue
from relayport_tools.approvals.mailing import has_mail_due, mail_approvers
from relayport_tools.jobs.models import Job
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.keys import mark_unknown

KEY_RETENTION_HOURS: Setting[int] = Setting("RELAYPORT_KEY_RETENTION_HOURS", 72)
# The contract's minimum; a lower setting does not count.
SHORTEST_KEY_RETENTION_HOURS = 24


@sweep(every=timedelta(seconds=5))
def give_up_on_abandoned_writes() -> None:
    mark_unknown(IdempotencyKey.objects.all())


@sweep(every=timedelta(seconds=10))
def tend_waiting_requests() -> bool:
    if has_mail_due():
        wake(mail_approvers)
    return expire_overdue()


@sweep(every=timedelta(minutes=1))
def expire_keys() -> bool:
    hours = max(KEY_RETENTION_HOURS.value, SHORTEST_KEY_RETENTION_HOURS)
    resolved = IdempotencyKey.objects.filter(status=IdempotencyKey.Status.DONE)
    old = resolved.filter(created_at__lt=Now() - timedelta(hours=hours))
    waiting = Job.objects.filter(status__in=Job.OPEN).values("call_id")
    return delete_batch(old.exclude(call_id__in=waiting))
