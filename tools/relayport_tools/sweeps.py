from datetime import timedelta

from django.utils import timezone

from relayport_tenants.conf import Setting
from relayport_tenants.sweeping import delete_batch, sweep
from relayport_tools.models import IdempotencyKey
from relayport_tools.unknown_writes import give_up_on

KEY_RETENTION_HOURS: Setting[int] = Setting("RELAYPORT_KEY_RETENTION_HOURS", 72)
# The contract's minimum; a lower setting does not count.
SHORTEST_KEY_RETENTION_HOURS = 24


@sweep(every=timedelta(seconds=5))
def give_up_on_abandoned_writes() -> None:
    give_up_on(IdempotencyKey.objects.all())


@sweep(every=timedelta(minutes=1))
def expire_keys() -> bool:
    hours = max(KEY_RETENTION_HOURS.value, SHORTEST_KEY_RETENTION_HOURS)
    resolved = IdempotencyKey.objects.filter(status=IdempotencyKey.Status.DONE)
    return delete_batch(resolved.filter(created_at__lt=timezone.now() - timedelta(hours=hours)))
