from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from relayport.console.sign_in.models import CacheEntry
from relayport_tenants.base.sweeping import delete_batch, sweep


@sweep(every=timedelta(hours=1))
def forget_ended_sign_ins() -> bool:
    now = timezone.now()
    more_sessions = delete_batch(Session.objects.filter(expire_date__lt=now))
    return delete_batch(CacheEntry.objects.filter(expires__lt=now)) or more_sessions
