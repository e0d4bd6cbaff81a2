from datetime import timedelta

from django.utils import timezone

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.sweeping import delete_batch, sweep
from relayport_tenants.base.wakeups import wake
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import fail_expired_waiting, has_claimable, take_over_abandoned
from relayport_tools.jobs.tasks import run_next_job
from relayport_tools.models import IdempotencyKey

JOB_RETENTION_DAYS: Setting[int] = Setting("RELAYPORT_JOB_RETENTION_DAYS", 7)


@sweep(every=timedelta(seconds=2))
def wake_due_jobs() -> None:
    take_over_abandoned()
    fail_expired_waiting()
    if has_claimable():
        wake(run_next_job)


@sweep(every=timedelta(minutes=5))
def expire_jobs() -> bool:
    kept_since = timezone.now() - timedelta(days=JOB_RETENTION_DAYS.value)
    unsettled = IdempotencyKey.objects.unknown().values("call_id")
    return delete_batch(
        Job.objects.filter(finished_at__lt=kept_since).exclude(call_id__in=unsettled)
    )
