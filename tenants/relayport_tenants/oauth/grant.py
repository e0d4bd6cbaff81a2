"""The OAuth 2 client credentials grant. Its tokens are rows in our own token table."""

import base64
import re
from datetime import timedelta
from hmac import compare_digest
from typing import Any
from urllib.parse import unquote_plus

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from oauthlib import oauth2

from relayport_tenants.conf import Setting
from relayport_tenants.models import OAuthClient, Tenant
from relayport_tenants.rate_limits import take_permit
from relayport_tenants.secrets import hash_secret
from relayport_tenants.tokens import mint_token

TOKEN_SECONDS: Setting[int] = Setting("RELAYPORT_OAUTH_TOKEN_SECONDS", 900)
# For each client id and address; refusals count too.
REQUESTS_PER_MINUTE: Setting[int] = Setting("RELAYPORT_OAUTH_REQUESTS_PER_MINUTE", 60)

_CLIENT_ID = re.compile(r"\w{1,64}", re.ASCII)


class _Validator(oauth2.RequestValidator):
    def __init__(self, address: str) -> None:
        self._address = address

    def authenticate_client(self, request: Any, *args: Any, **kwargs: Any) -> bool:
        client_id, secret = _credentials(request)
        # Locked, so that a revocation cannot miss a token that is being issued.
        clients = OAuthClient.objects.select_for_update(no_key=True, of=["self"])
        client = None
        if _CLIENT_ID.fullmatch(client_id):
            client = clients.select_related("tenant").filter(client_id=client_id).first()
        # By address as well, so that a stranger's guesses do not lock the real client out.
        holder = f"oauth-{client.pk if client else 'unknown'}-{self._address}"
        take_permit(holder, REQUESTS_PER_MINUTE.value)
        request.client = client
        return client is not None and not client.revoked_at and _is_secret_of(client, secret)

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


def _credentials(request: Any) -> tuple[str, str]:
    scheme, _space, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return request.client_id or "", request.client_secret or ""
    try:
        client_id, _colon, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return "", ""
    return unquote_plus(client_id), unquote_plus(secret)


def _is_secret_of(client: OAuthClient, secret: str) -> bool:
    hashes = [client.secret_hash]
    if client.previous_secret_expires_at and client.previous_secret_expires_at > timezone.now():
        hashes.append(client.previous_secret_hash)
    return any(compare_digest(hash_secret(secret), each) for each in hashes)


@transaction.atomic
def token_response(
    query: str, body: str, headers: dict[str, str], address: str
) -> tuple[dict[str, str], str, int]:
    """Headers, body and status. Raises `RateLimited` when throttled."""
    server = oauth2.BackendApplicationServer(
        _Validator(address), token_expires_in=TOKEN_SECONDS.value
    )
    try:
        return server.create_token_response(f"/?{query}", "POST", body, headers)
    except oauth2.OAuth2Error as error:
        refusal = error
    except ValueError:
        refusal = oauth2.InvalidRequestError(_("The request is not form-encoded."))
    return refusal.headers, refusal.json, refusal.status_code
