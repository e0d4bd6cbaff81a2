from datetime import timedelta

from django.db.models.functions import Now

from relayport.portal.models import SignInLink
from relayport_tenants.base.sweeping import delete_batch, sweep

# Until then, a dead link can say whether it was used or has expired.
LINK_RETENTION = timedelta(days=7)


@sweep(every=timedelta(hours=1))
def forget_sign_in_links() -> bool:
    return delete_batch(SignInLink.objects.filter(expires_at__lt=Now() - LINK_RETENTION))
