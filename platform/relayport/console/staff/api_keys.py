"""Use cases for keys to the management API. Bad values raise Django's `ValidationError`."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from relayport.console.models import ApiKey
from relayport_tenants.audit.changes import Staff, apply_change, record_change, snapshot
from relayport_tenants.credentials.tokens import refuse_past_expiry
from relayport_tenants.models import Tenant
from relayport_tenants.secrets import hash_secret, new_secret, secret_hint

KEY_PREFIX = "rpk"


class IssuedKey(NamedTuple):
    key: ApiKey
    secret: str  # Shown once; only its hash is stored.


@transaction.atomic
def issue_api_key(
    by: Staff,
    *,
    name: str,
    role: str,
    tenants: Collection[Tenant] | None = None,
    expires_at: datetime | None = None,
    owner: Any = None,
) -> IssuedKey:
    """`tenants=None` is every tenant."""
    refuse_past_expiry(expires_at)
    secret = new_secret(KEY_PREFIX)
    key = ApiKey(
        name=name,
        role=role,
        owner=owner,
        all_tenants=tenants is None,
        expires_at=expires_at,
        secret_hash=hash_secret(secret),
        hint=secret_hint(secret),
    )
    key.full_clean()
    key.save()
    key.tenants.set(tenants or ())
    after = snapshot(key, ("name", "role", "all_tenants", "hint", "expires_at", "owner_id"))
    after["tenants"] = sorted(tenant.slug for tenant in tenants or ())
    record_change(by, "api_key.issue", record_id=key.pk, after=after)
    return IssuedKey(key, secret)


@transaction.atomic
def revoke_api_key(by: Staff, key: ApiKey) -> ApiKey:
    if not key.revoked_at:
        apply_change(by, "api_key.revoke", key, {"revoked_at": timezone.now()}, tenant=None)
    return key


def live_keys_of(user: Any) -> list[ApiKey]:
    return [key for key in ApiKey.objects.filter(owner=user).order_by("pk") if key.is_live]


def find_live_key(secret: str) -> ApiKey | None:
    keys = ApiKey.objects.select_related("owner__relayport_staff")
    key = keys.filter(secret_hash=hash_secret(secret)).first()
    return key if key and key.is_live and not key.owner_has_left else None
