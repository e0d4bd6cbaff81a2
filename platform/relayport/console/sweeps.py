from datetime import timedelta

from django.utils import timezone

from relayport.console.models import Submission
from relayport.console.submissions import ANSWER_LIFETIME
from relayport_tenants.base.sweeping import delete_batch, sweep

SUBMISSION_RETENTION = timedelta(days=30)


@sweep(every=timedelta(minutes=5))
def forget_submissions() -> bool:
    now = timezone.now()
    answered = Submission.objects.exclude(answer=b"")
    answered.filter(created_at__lt=now - ANSWER_LIFETIME).update(answer=b"")
    return delete_batch(Submission.objects.filter(created_at__lt=now - SUBMISSION_RETENTION))
