from datetime import timedelta

from django.db.models.functions import Now

from relayport.portal.models import RegisteredClient, SignInLink
from relayport_tenants.base.sweeping import delete_batch, sweep
from relayport_tenants.models import Token

# Until then, a dead link can say whether it was used or has expired.
LINK_RETENTION = timedelta(days=7)


@sweep(every=timedelta(hours=1))
def forget_sign_in_links() -> bool:
    return delete_batch(SignInLink.objects.filter(expires_at__lt=Now() - LINK_RETENTION))


@sweep(every=timedelta(minutes=5))
def expire_grants() -> bool:
    """Deleting a member's token deletes its grant."""
    return delete_batch(Token.objects.filter(oauth_grant__expires_at__lt=Now()))


@sweep(every=timedelta(minutes=5))
def expire_registered_clients() -> bool:
    return delete_batch(RegisteredClient.objects.filter(expires_at__lt=Now()))
