"""Exchanges codes and refresh tokens for tokens, and revokes them.

Error descriptions here are for programs, and RFC 6749 confines them to ASCII.
"""

import logging
import re
from datetime import timedelta
from hmac import compare_digest
from typing import Any, cast

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from oauthlib import oauth2

from relayport.portal.oauth import clients
from relayport.portal.oauth.authorizing import OFFLINE_ACCESS
from relayport.portal.oauth.grants import revoke_grant
from relayport.portal.oauth.metadata import InvalidTarget, slug_in
from relayport.portal.oauth.models import OAuthGrant, RegisteredClient
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.base.rate_limits import take_permit
from relayport_tenants.credentials.client_credentials import (
    REQUESTS_PER_MINUTE,
    TOKEN_SECONDS,
    presented_credentials,
)
from relayport_tenants.credentials.tokens import TOKEN_PREFIX
from relayport_tenants.members.access import may_act
from relayport_tenants.models import Tenant, Token
from relayport_tenants.secrets import hash_secret, new_secret, secret_hint

Answer = tuple[dict[str, str], str, int]  # Headers, body and status, as oauthlib gives them.

REFRESH_LIFETIME = timedelta(days=30)

# Its debug lines quote access and refresh tokens in full.
logging.getLogger("oauthlib").setLevel(logging.INFO)

_VERIFIER = re.compile(r"[\w.~-]{43,128}", re.ASCII)


class _Validator(oauth2.RequestValidator):
    """Serves one request, in a transaction."""

    grant: OAuthGrant

    def __init__(self, issuer: str) -> None:
        self._issuer = issuer

    def authenticate_client(self, request: Any, *args: Any, **kwargs: Any) -> bool:
        client_id, secret = presented_credentials(request)
        if "\0" in client_id or request.client_id not in (None, client_id):
            return False
        if clients.is_document_url(client_id):
            # Its document was checked at the consent, to which the code is bound.
            client = RegisteredClient(client_id=client_id)
        elif found := clients.registered(client_id).first():
            client = found
        else:
            return False
        request.client, request.client_id = client, client_id
        return not client.secret_hash or compare_digest(hash_secret(secret), client.secret_hash)

    def validate_grant_type(self, *args: Any, **kwargs: Any) -> bool:
        return True

    def validate_code(
        self, client_id: str, code: str, client: Any, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        self._lock(client, Q(oauth_grant__code_secret_hash=hash_secret(code)))
        if self.grant.family_secret_hash:
            self._end_reused("code_reused")
        self._check_grant(request)
        request.scopes = self.grant.scopes
        return request.code_verifier is None or bool(_VERIFIER.fullmatch(request.code_verifier))

    def get_code_challenge(self, code: str, request: Any) -> str:
        return self.grant.code_challenge

    def get_code_challenge_method(self, code: str, request: Any) -> str:
        return "S256"

    def get_default_redirect_uri(self, *args: Any, **kwargs: Any) -> str:
        # OAuth 2.1 lets a client leave it out here, since PKCE already binds the code.
        return self.grant.redirect_uri

    def confirm_redirect_uri(
        self, client_id: str, code: str, redirect_uri: str, *args: Any, **kwargs: Any
    ) -> bool:
        if redirect_uri != self.grant.redirect_uri:
            raise oauth2.InvalidGrantError("The code was sent to another redirect_uri.")
        return True

    def invalidate_authorization_code(self, *args: Any, **kwargs: Any) -> None:
        """Saving the first refresh token has marked the code as used."""

    def validate_refresh_token(
        self, refresh_token: str, client: Any, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        self._lock(client, _of_family(refresh_token))
        if not compare_digest(hash_secret(refresh_token), self.grant.refresh_secret_hash):
            self._end_reused("refresh_reused")
        self._check_grant(request)
        take_permit(f"oauth-grant-{self.grant.pk}", REQUESTS_PER_MINUTE.value)
        request.scope = " ".join(sorted(set((request.scope or "").split()) - {OFFLINE_ACCESS}))
        return True

    def get_original_scopes(self, *args: Any, **kwargs: Any) -> list[str]:
        return self.grant.scopes

    def save_bearer_token(self, token: Any, request: Any, *args: Any, **kwargs: Any) -> None:
        is_refresh = request.grant_type == "refresh_token"
        family = _family(request.refresh_token) if is_refresh else new_secret("rpr")
        access, refresh = new_secret(TOKEN_PREFIX), f"{family}.{new_secret('n')}"
        now = timezone.now()
        Token.objects.filter(pk=self.grant.token_id).update(
            secret_hash=hash_secret(access),
            hint=secret_hint(access),
            scopes=request.scopes,
            expires_at=now + timedelta(seconds=token["expires_in"]),
        )
        OAuthGrant.objects.filter(pk=self.grant.pk).update(
            family_secret_hash=hash_secret(family),
            refresh_secret_hash=hash_secret(refresh),
            expires_at=now + REFRESH_LIFETIME,
        )
        clients.keep_registered(self.grant.client_id)
        token.update(access_token=access, refresh_token=refresh)

    def _lock(self, client: RegisteredClient, condition: Q) -> None:
        """The grant is read after the lock, so the loser of a race sees what the winner did."""
        tokens = Token.objects.filter(condition, oauth_grant__client_id=client.client_id)
        token = tokens.select_for_update(no_key=True, of=["self"]).first()
        grants = OAuthGrant.objects.select_related("token__tenant", "token__member")
        if not token or token.revoked_at or not (grant := grants.filter(token=token).first()):
            raise oauth2.InvalidGrantError("The grant is unknown or has ended.")
        self.grant = grant

    def _end_reused(self, reason: str) -> None:
        """Two parties have held this secret, and we cannot tell which one is the thief."""
        revoke_grant(SYSTEM, self.grant, reason)
        raise oauth2.InvalidGrantError("This was used before, so the grant has been revoked.")

    def _check_grant(self, request: Any) -> None:
        token = self.grant.token
        if self.grant.expires_at <= timezone.now():
            raise oauth2.InvalidGrantError("The grant has expired.")
        if token.tenant.status != Tenant.Status.ACTIVE:
            raise oauth2.InvalidGrantError("This tenant is suspended.")
        if not token.member or not may_act(token.member):
            raise oauth2.InvalidGrantError("This person's access has been withdrawn.")
        # A refresh can only be for the grant's own resource, and some clients leave it out.
        is_implied = request.grant_type == "refresh_token" and request.resource is None
        if not is_implied and slug_in(request.resource, self._issuer) != token.tenant.slug:
            raise InvalidTarget("resource must be the MCP URL that the member allowed.")


@transaction.atomic
def exchange(request: Any, issuer: str) -> Answer:
    """oauthlib returns a refusal and does not raise it, so a revocation for reuse is committed."""
    validator = _Validator(issuer)
    is_refresh = request.grant_type == "refresh_token"
    grant_type = oauth2.RefreshTokenGrant if is_refresh else oauth2.AuthorizationCodeGrant
    bearer = oauth2.BearerToken(validator, expires_in=TOKEN_SECONDS.value)
    return cast(Answer, grant_type(validator).create_token_response(request, bearer))


def revoke(request: Any, issuer: str) -> Answer:
    """RFC 7009. Either token ends the whole grant, and an unknown one is no error."""
    if not request.token:
        raise oauth2.InvalidRequestError("Missing token parameter.")
    if not _Validator(issuer).authenticate_client(request):
        raise oauth2.InvalidClientError
    for condition in (Q(secret_hash=hash_secret(request.token)), _of_family(request.token)):
        for token in Token.objects.filter(condition, oauth_grant__client_id=request.client_id):
            revoke_grant(SYSTEM, token.oauth_grant, "client_asked")
    return {}, "{}", 200


def _family(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]


def _of_family(refresh_token: str) -> Q:
    return Q(oauth_grant__family_secret_hash=hash_secret(_family(refresh_token)))
