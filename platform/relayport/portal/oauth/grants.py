"""Use cases for the grants that members give to MCP clients."""

from datetime import timedelta
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from relayport.portal.oauth.models import OAuthGrant
from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.credentials.tokens import mint_token
from relayport_tenants.models import Member, Token
from relayport_tenants.secrets import hash_secret

CODE_LIFETIME = timedelta(minutes=5)
# Claude Desktop signs in through these, and is reported to hide all tools if a name has a dot.
HOSTS_THAT_REFUSE_DOTS = ("claude.ai", "claude.com")


def grants_of(member: Member) -> QuerySet[OAuthGrant]:
    """The member's connected clients, newest first."""
    connected = (
        _unrevoked(member).filter(expires_at__gt=timezone.now()).exclude(family_secret_hash="")
    )
    return connected.order_by("-pk")


@transaction.atomic
def give_grant(
    member: Member,
    *,
    client_id: str,
    client_name: str,
    scopes: list[str],
    redirect_uri: str,
    code: str,
    code_challenge: str,
) -> OAuthGrant:
    now = timezone.now()
    # Nobody learns this secret. The token gets a usable one in exchange for the code.
    token, _secret = mint_token(
        member.tenant,
        member=member,
        name=client_name,
        scopes=scopes,
        expires_at=now,
        underscore_names=urlsplit(redirect_uri).hostname in HOSTS_THAT_REFUSE_DOTS,
    )
    grant = OAuthGrant.objects.create(
        token=token,
        client_id=client_id,
        scopes=scopes,
        redirect_uri=redirect_uri,
        code_secret_hash=hash_secret(code),
        code_challenge=code_challenge,
        expires_at=now + CODE_LIFETIME,
    )
    _record(Staff.for_member(member), "grant.give", grant, redirect_uri=redirect_uri)
    return grant


@transaction.atomic
def revoke_grant(by: Staff, grant: OAuthGrant, reason: str = "") -> None:
    """Ends its access token and its refresh token."""
    if Token.objects.filter(pk=grant.token_id, revoked_at=None).update(revoked_at=timezone.now()):
        _record(by, "grant.revoke", grant, **({"reason": reason} if reason else {}))


@transaction.atomic
def end_grants_of(by: Staff, member: Member) -> None:
    for grant in _unrevoked(member).order_by("token"):
        revoke_grant(by, grant)


def _unrevoked(member: Member) -> QuerySet[OAuthGrant]:
    grants = OAuthGrant.objects.filter(token__member=member, token__revoked_at=None)
    return grants.select_related("token__tenant")


def _record(by: Staff, action: str, grant: OAuthGrant, **details: str) -> None:
    after = {"client": grant.client_name, "client_id": grant.client_id, "scopes": grant.scopes}
    record_change(
        by, action, tenant=grant.token.tenant, record_id=grant.token_id, after=after | details
    )
