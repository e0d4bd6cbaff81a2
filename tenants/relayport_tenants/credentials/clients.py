"""Use cases for OAuth clients. Bad values raise Django's `ValidationError`."""

from datetime import timedelta
from secrets import token_hex
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from relayport_tenants.audit.changes import Staff, apply_change, record_change, snapshot
from relayport_tenants.credentials.tokens import DEFAULT_OVERLAP
from relayport_tenants.models import OAuthClient, Tenant
from relayport_tenants.secrets import hash_secret, new_secret

CLIENT_ID_PREFIX = "rpc"
SECRET_PREFIX = "rps"

REVOKED = _("This client is revoked. Create a new one instead.")


class IssuedClient(NamedTuple):
    client: OAuthClient
    secret: str  # Shown once; only its hash is stored.


@transaction.atomic
def create_client(by: Staff, tenant: Tenant, *, name: str, **terms: Any) -> IssuedClient:
    secret = new_secret(SECRET_PREFIX)
    client = OAuthClient(
        tenant=tenant,
        name=name,
        client_id=f"{CLIENT_ID_PREFIX}_{token_hex(12)}",
        secret_hash=hash_secret(secret),
        **terms,
    )
    client.full_clean()
    client.save()
    after = snapshot(client, ("client_id", *OAuthClient.TERMS))
    record_change(by, "client.create", tenant=tenant, record_id=client.pk, after=after)
    return IssuedClient(client, secret)


@transaction.atomic
def update_client(by: Staff, client: OAuthClient, **changes: Any) -> OAuthClient:
    """Changing a client's terms revokes its tokens, so the new terms apply from the next call."""
    before = OAuthClient.objects.get(pk=client.pk).terms()
    apply_change(by, "client.update", client, changes, tenant=client.tenant)
    if client.terms() != before:
        client.tokens.update(revoked_at=timezone.now())
    return client


@transaction.atomic
def rotate_client_secret(
    by: Staff, client: OAuthClient, overlap: timedelta = DEFAULT_OVERLAP
) -> IssuedClient:
    """The old secret still gets tokens during the overlap. With none, its tokens end too."""
    client.refresh_from_db(from_queryset=OAuthClient.objects.select_for_update(no_key=True))
    if client.revoked_at:
        raise ValidationError(REVOKED)
    secret = new_secret(SECRET_PREFIX)
    client.previous_secret_hash, client.secret_hash = client.secret_hash, hash_secret(secret)
    before = snapshot(client, ["previous_secret_expires_at"])
    client.previous_secret_expires_at = timezone.now() + overlap
    client.save()
    if not overlap:
        client.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    after = snapshot(client, before)
    record_change(
        by, "client.rotate", tenant=client.tenant, record_id=client.pk, before=before, after=after
    )
    return IssuedClient(client, secret)


@transaction.atomic
def revoke_client(by: Staff, client: OAuthClient) -> OAuthClient:
    if not client.revoked_at:
        now = timezone.now()
        apply_change(by, "client.revoke", client, {"revoked_at": now}, tenant=client.tenant)
        client.tokens.update(revoked_at=now)
    return client
