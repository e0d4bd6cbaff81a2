"""Use cases for tokens. Bad values raise Django's `ValidationError`."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from relayport_tenants.audit.changes import Staff, apply_change, record_change, snapshot
from relayport_tenants.models import Tenant, Token
from relayport_tenants.secrets import hash_secret, new_secret, secret_hint

TOKEN_PREFIX = "rpt"
DEFAULT_OVERLAP = timedelta(hours=24)

ENDED = _("This token is revoked or has expired. Issue a new one instead.")


class IssuedToken(NamedTuple):
    token: Token
    secret: str  # Shown once; only its hash is stored.


def refuse_past_expiry(expires_at: datetime | None) -> None:
    if expires_at and expires_at <= timezone.now():
        raise ValidationError({"expires_at": _("This time has passed.")})


def mint_token(tenant: Tenant, **terms: Any) -> IssuedToken:
    """Store a new token without logging a staff change, as the OAuth grant does."""
    secret = new_secret(TOKEN_PREFIX)
    token = Token(tenant=tenant, secret_hash=hash_secret(secret), hint=secret_hint(secret), **terms)
    token.full_clean()
    token.save()
    return IssuedToken(token, secret)


@transaction.atomic
def issue_token(by: Staff, tenant: Tenant, *, name: str, **terms: Any) -> IssuedToken:
    refuse_past_expiry(terms.get("expires_at"))
    issued = mint_token(tenant, name=name, **terms)
    after = snapshot(issued.token, (*Token.TERMS, "hint", "expires_at"))
    record_change(by, "token.issue", tenant=tenant, record_id=issued.token.pk, after=after)
    return issued


@transaction.atomic
def update_token(by: Staff, token: Token, **changes: Any) -> Token:
    _lock(token)
    if (end := changes.get("expires_at", token.expires_at)) != token.expires_at:
        refuse_past_expiry(end)
        if token.rotated_at and (end is None or (token.expires_at and end > token.expires_at)):
            message = _("This token has been rotated, so it cannot be made to last longer.")
            raise ValidationError({"expires_at": message})
    apply_change(by, "token.update", token, changes, tenant=token.tenant)
    return token


@transaction.atomic
def revoke_token(by: Staff, token: Token) -> Token:
    _lock(token)
    if not token.revoked_at:
        apply_change(by, "token.revoke", token, {"revoked_at": timezone.now()}, tenant=token.tenant)
    return token


@transaction.atomic
def rotate_token(by: Staff, token: Token, overlap: timedelta = DEFAULT_OVERLAP) -> IssuedToken:
    """Issue a successor with the same terms and lifetime; the old one works during the overlap."""
    _lock(token)
    if not token.is_live:
        raise ValidationError(ENDED)
    if token.rotated_at:
        # Its expiry is the end of the overlap, which a second successor would inherit.
        raise ValidationError(
            _("This token has already been rotated. Rotate its successor, or revoke this one.")
        )
    now = timezone.now()
    expires_at = token.expires_at and now + (token.expires_at - token.created_at)
    terms: dict[str, Any] = token.terms()
    # Otherwise an owner could gain another rate limit with each rotation.
    terms["counts_under"] = rate_holder(token) if by.member_id else token.counts_under
    issued = issue_token(by, token.tenant, expires_at=expires_at, **terms)
    token.successor = issued.token
    token.save(update_fields=["successor"])
    last_moment = min(now + overlap, token.expires_at or now + overlap)
    changes = {"expires_at": last_moment, "rotated_at": now}
    apply_change(by, "token.rotate", token, changes, tenant=token.tenant)
    return issued


def rate_holder(token: Token) -> str:
    """The name under which a static token's calls are counted."""
    return token.counts_under or f"token-{token.pk}"


def _lock(token: Token) -> None:
    """The caller's copy may be from before a rotation."""
    token.refresh_from_db(from_queryset=Token.objects.select_for_update(no_key=True))
