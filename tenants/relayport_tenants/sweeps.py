from datetime import timedelta

from django.utils import timezone

from relayport_tenants.base import heartbeat
from relayport_tenants.base.locks import end_frozen_transactions
from relayport_tenants.base.sweeping import APPLICATION_NAME, delete_batch, sweep
from relayport_tenants.models import Token


@sweep(every=heartbeat.BEAT_EVERY)
def take_over_from_frozen_sweepers() -> None:
    end_frozen_transactions(APPLICATION_NAME)
    # Here, since a chore of its own would hold one more connection.
    heartbeat.beat()


@sweep(every=timedelta(minutes=5))
def expire_oauth_tokens() -> bool:
    return delete_batch(Token.objects.filter(client__isnull=False, expires_at__lt=timezone.now()))
