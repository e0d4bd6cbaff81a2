"""How clients become known: by registering (RFC 7591), or by a client id metadata document."""

import logging
import threading
from datetime import timedelta
from secrets import token_hex
from typing import Any
from urllib.parse import urlsplit

import orjson
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from oauthlib import oauth2

from relayport.portal.oauth import redirects
from relayport.portal.oauth.models import MAX_NAME_LENGTH, RegisteredClient
from relayport_tenants import outbound
from relayport_tenants.base.conf import Setting
from relayport_tenants.base.database import release_connection
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.base.rate_limits import take_permit
from relayport_tenants.secrets import hash_secret, new_secret

logger = logging.getLogger(__name__)

# For each address. Fetches of metadata documents have a count of their own, with the same limit.
REGISTRATIONS_PER_MINUTE: Setting[int] = Setting("RELAYPORT_OAUTH_REGISTRATIONS_PER_MINUTE", 30)
MAX_UNUSED_CLIENTS: Setting[int] = Setting("RELAYPORT_OAUTH_MAX_UNUSED_CLIENTS", 10_000)

UNUSED_LIFETIME = timedelta(days=1)
# When there are too many unused clients, those older than this make room.
TIME_TO_CONSENT = timedelta(minutes=30)
USED_LIFETIME = timedelta(days=90)
MAX_REDIRECT_URIS = 10
MAX_METADATA_BYTES = 16_384
FETCH_SECONDS = 5
GRANT_TYPES = ["authorization_code", "refresh_token"]
AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]

# Anyone can start a fetch, so slow documents must not be able to hold every thread.
_fetches = threading.Semaphore(4)


class InvalidMetadata(oauth2.FatalClientError):
    error = "invalid_client_metadata"


class InvalidRedirectURI(InvalidMetadata):
    error = "invalid_redirect_uri"


def register(body: bytes, address: str) -> dict[str, Any]:
    """Store a client and describe it. Raises `InvalidMetadata` or `RateLimited`."""
    take_permit(f"oauth-register-{address}", REGISTRATIONS_PER_MINUTE.value)
    metadata = _parse(body)
    client = _described_by(metadata, f"rpm_{token_hex(12)}")
    method = metadata.get("token_endpoint_auth_method") or "none"
    if method not in AUTH_METHODS:
        raise InvalidMetadata(_unsupported("token_endpoint_auth_method"))
    _make_room()
    credentials = {}
    if method != "none":
        secret = new_secret("rps")
        client.secret_hash = hash_secret(secret)
        credentials = {"client_secret": secret, "client_secret_expires_at": 0}
    client.expires_at = timezone.now() + UNUSED_LIFETIME
    client.save()
    return credentials | {
        "client_id": client.client_id,
        "client_id_issued_at": int(client.created_at.timestamp()),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    }


def registered(client_id: str) -> QuerySet[RegisteredClient]:
    return RegisteredClient.objects.filter(client_id=client_id, expires_at__gt=timezone.now())


def keep_registered(client_id: str) -> None:
    registered(client_id).update(was_used=True, expires_at=timezone.now() + USED_LIFETIME)


def is_document_url(client_id: str) -> bool:
    if not client_id.startswith("https://") or not redirects.is_acceptable(client_id):
        return False
    segments = urlsplit(client_id).path.split("/")
    return any(segments) and not {".", ".."} & set(segments)


def fetch_client(url: str, address: str) -> RegisteredClient:
    """The client that a document describes. It is not stored, so a change applies at once."""
    take_permit(f"oauth-document-{address}", REGISTRATIONS_PER_MINUTE.value)
    metadata = _parse(_download(url))
    if metadata.get("client_id") != url:
        raise InvalidMetadata(_("The client's metadata document names another client_id."))
    # ChatGPT declares private_key_jwt, and lists the methods that it can also use.
    others = metadata.get("token_endpoint_auth_methods_supported")
    declared = metadata.get("token_endpoint_auth_method") or "none"
    if declared != "none" and not (isinstance(others, list) and "none" in others):
        raise InvalidMetadata(_unsupported("token_endpoint_auth_method"))
    return _described_by(metadata, url)


def _download(url: str) -> bytes:
    release_connection()
    if not _fetches.acquire(blocking=False):
        raise RateLimited(_("The service is busy. Try again shortly."))
    try:
        reply = outbound.send(
            "GET",
            url,
            tenant=None,
            headers={"Accept": "application/json"},
            seconds=FETCH_SECONDS,
            max_bytes=MAX_METADATA_BYTES,
        )
        if reply.status == 200:
            return reply.body
        cause = f"HTTP {reply.status}"
    except outbound.OutboundError as error:
        cause = error.message
    finally:
        _fetches.release()
    # The cause would tell a stranger about our network.
    logger.warning("The client metadata document at %s could not be fetched: %s", url, cause)
    raise InvalidMetadata(_("The client's metadata document could not be fetched."))


def _parse(body: bytes) -> dict[str, Any]:
    try:
        metadata = orjson.loads(body) if len(body) <= MAX_METADATA_BYTES else None
    except ValueError:
        metadata = None
    if not isinstance(metadata, dict):
        raise InvalidMetadata(_("The client's metadata must be a JSON object of at most 16 KB."))
    return metadata


def _described_by(metadata: dict[str, Any], client_id: str) -> RegisteredClient:
    uris = metadata.get("redirect_uris")
    if not (
        isinstance(uris, list)
        and 0 < len(uris) <= MAX_REDIRECT_URIS
        and all(map(redirects.is_acceptable, uris))
    ):
        raise InvalidRedirectURI(
            _(
                "redirect_uris must list 1 to 10 addresses with no fragment: https, http on"
                " loopback, or an app's own scheme."
            )
        )
    for field, needed in (("grant_types", "authorization_code"), ("response_types", "code")):
        listed = metadata.get(field)
        if listed is not None and not (isinstance(listed, list) and needed in listed):
            raise InvalidMetadata(_unsupported(field))
    name = metadata.get("client_name") or ""
    if not isinstance(name, str):
        raise InvalidMetadata(_unsupported("client_name"))
    # Without control characters, some of which would reorder the text around the name.
    name = "".join(filter(str.isprintable, " ".join(name.split()))).strip()
    name = name or redirects.destination(uris[0])
    return RegisteredClient(client_id=client_id, name=name[:MAX_NAME_LENGTH], redirect_uris=uris)


def _unsupported(field: str) -> str:
    return _("The value of %(field)s is not supported.") % {"field": field}


def _make_room() -> None:
    unused = RegisteredClient.objects.filter(was_used=False)
    if unused.count() < MAX_UNUSED_CLIENTS.value:
        return
    deleted, _by_model = unused.filter(created_at__lt=timezone.now() - TIME_TO_CONSENT).delete()
    if not deleted:
        raise RateLimited(_("The service is busy. Try again shortly."), retry_after=60)
