from datetime import timedelta

from django.utils import timezone

from relayport_tenants.base.locks import end_frozen_transactions
from relayport_tenants.base.sweeping import APPLICATION_NAME, delete_batch, sweep
from relayport_tenants.models import Token


@sweep(every=timedelta(seconds=5))
def take_over_from_frozen_sweepers() -> None:
    end_frozen_transactions(APPLICATION_NAME)


@sweep(every=timedelta(minutes=5))
def expire_oauth_tokens() -> bool:
    return delete_batch(Token.objects.filter(client__isnull=False, expires_at__lt=timezone.now()))
