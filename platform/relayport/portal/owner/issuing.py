"""An owner's token brings no calls of its own: it shares a rate limit that is already there."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relayport.console.credentials.token_states import live_tokens
from relayport_tenants.audit.changes import Staff
from relayport_tenants.credentials import tokens
from relayport_tenants.models import OAuthClient, Tenant, Token

MAX_LIVE_TOKENS = 100


def static_tokens(tenant: Tenant) -> QuerySet[Token]:
    return Token.objects.filter(tenant=tenant, client=None, member=None)


@transaction.atomic
def issue_as_owner(by: Staff, tenant: Tenant, **terms: Any) -> tokens.IssuedToken:
    # Locked, or two first tokens would each get a limit of their own.
    list(Tenant.objects.select_for_update(no_key=True).filter(pk=tenant.pk))
    if live_tokens().filter(tenant=tenant, member=None).count() >= MAX_LIVE_TOKENS:
        message = _("You may have %(limit)d live tokens. Revoke one first.")
        raise ValidationError(message % {"limit": MAX_LIVE_TOKENS})
    return tokens.issue_token(by, tenant, **terms | _lowest_limit(tenant))


def _lowest_limit(tenant: Tenant) -> dict[str, Any]:
    """Revoked ones count, since an owner can revoke."""
    order = ("rate_limit_per_minute", "pk")
    limits = []
    if token := static_tokens(tenant).order_by(*order).first():
        limits.append((token.rate_limit_per_minute, tokens.rate_holder(token)))
    if client := OAuthClient.objects.filter(tenant=tenant).order_by(*order).first():
        limits.append((client.rate_limit_per_minute, f"client-{client.pk}"))
    if not limits:
        return {}
    rate, holder = min(limits)
    return {"rate_limit_per_minute": rate, "counts_under": holder}
