"""The OAuth 2 client credentials grant. Its tokens are rows in our own token table."""

import base64
import re
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import timedelta
from hmac import compare_digest
from typing import Any
from urllib.parse import unquote_plus

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from oauthlib import oauth2

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.rate_limits import take_permit
from relayport_tenants.credentials.lookups import check_credential
from relayport_tenants.credentials.tokens import mint_token
from relayport_tenants.models import OAuthClient, Tenant
from relayport_tenants.secrets import hash_secret

TOKEN_SECONDS: Setting[int] = Setting("RELAYPORT_OAUTH_TOKEN_SECONDS", 900)
# The limit for each client id and address. Right and wrong secrets are counted separately.
REQUESTS_PER_MINUTE: Setting[int] = Setting("RELAYPORT_OAUTH_REQUESTS_PER_MINUTE", 60)

_CLIENT_ID = re.compile(r"\w{1,64}", re.ASCII)


class _Validator(oauth2.RequestValidator):
    def __init__(self, address: str, until_answered: ExitStack) -> None:
        self._address = address
        self._until_answered = until_answered

    def authenticate_client(self, request: Any, *args: Any, **kwargs: Any) -> bool:
        client_id, secret = presented_credentials(request)
        if not _CLIENT_ID.fullmatch(client_id):
            client_id = ""
        clients = OAuthClient.objects.filter(client_id=client_id, revoked_at=None)
        named: list[OAuthClient] = []

        def find() -> OAuthClient | None:
            named.extend(clients.all())
            return _owner_of(secret, named)

        is_right = check_credential(f"{client_id}:{secret}", find) is not None
        # Wrong secrets are counted separately, because an attacker may share the real client's
        # address.
        holder = f"{'oauth' if is_right else 'oauth-refused'}-{named[0].pk if named else 'unknown'}"
        take_permit(f"{holder}-{self._address}", REQUESTS_PER_MINUTE.value)
        if not is_right:
            return False
        # Read again under a lock, so that a revocation cannot miss a token that is being issued.
        self._until_answered.enter_context(transaction.atomic())
        locked = clients.select_for_update(no_key=True, of=["self"]).select_related("tenant")
        request.client = _owner_of(secret, locked)
        return request.client is not None

    def validate_grant_type(
        self, client_id: str, grant_type: str, client: Any, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        if client.tenant.status != Tenant.Status.ACTIVE:
            raise oauth2.UnauthorizedClientError(_("This tenant is suspended."))
        return True

    def get_default_scopes(self, client_id: str, request: Any, *args: Any, **kwargs: Any) -> Any:
        return request.client.scopes

    def validate_scopes(
        self, client_id: str, scopes: Any, client: Any, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        return set(scopes) <= set(client.scopes)

    def save_bearer_token(self, token: Any, request: Any, *args: Any, **kwargs: Any) -> None:
        client = request.client
        terms = client.terms() | {"scopes": sorted(set(request.scopes))}
        expires_at = timezone.now() + timedelta(seconds=token["expires_in"])
        issued = mint_token(client.tenant, client=client, expires_at=expires_at, **terms)
        token["access_token"] = issued.secret


def presented_credentials(request: Any) -> tuple[str, str]:
    scheme, _space, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return request.client_id or "", request.client_secret or ""
    try:
        client_id, _colon, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return "", ""
    return unquote_plus(client_id), unquote_plus(secret)


def _owner_of(secret: str, clients: Iterable[OAuthClient]) -> OAuthClient | None:
    return next((client for client in clients if _is_secret_of(client, secret)), None)


def _is_secret_of(client: OAuthClient, secret: str) -> bool:
    hashes = [client.secret_hash]
    if client.is_in_overlap:
        hashes.append(client.previous_secret_hash)
    return any(compare_digest(hash_secret(secret), each) for each in hashes)


def token_response(
    query: str, body: str, headers: dict[str, str], address: str
) -> tuple[dict[str, str], str, int]:
    """Headers, body and status. Raises `RateLimited` when throttled."""
    try:
        with ExitStack() as until_answered:
            server = oauth2.BackendApplicationServer(
                _Validator(address, until_answered), token_expires_in=TOKEN_SECONDS.value
            )
            return server.create_token_response(f"/?{query}", "POST", body, headers)
    except oauth2.OAuth2Error as error:
        refusal = error
    except ValueError:
        refusal = oauth2.InvalidRequestError(_("The request is not form-encoded."))
    return refusal.headers, refusal.json, refusal.status_code
