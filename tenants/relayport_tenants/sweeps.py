from datetime import timedelta

from django.utils import timezone

from relayport_tenants.models import Token
from relayport_tenants.sweeping import delete_batch, sweep


@sweep(every=timedelta(minutes=5))
def expire_oauth_tokens() -> bool:
    return delete_batch(Token.objects.filter(client__isnull=False, expires_at__lt=timezone.now()))
