"""Access tokens for OAuth connections: cached in Postgres, and refreshed by one worker at a time.

A refresh token is often good for one use, so two refreshes at once would lock the tenant out. The
worker that takes the lease refreshes; the others wait for its token, holding no connection.
"""

import base64
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import quote_plus

import orjson
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_tenants import outbound
from relayport_tenants.database import on_live_connection, release_connection
from relayport_tenants.errors import NotCarriedOut, RateLimited
from relayport_tenants.secrets import encrypt
from relayport_tools.sources.models import Connection
from relayport_tools.sources.parsing import as_dict, as_text

REFRESH_SECONDS = 10
LEASE = timedelta(seconds=REFRESH_SECONDS + 2)
PAUSE_AFTER_FAULT = timedelta(seconds=3)
POLL_SECONDS = 0.05
RENEW_EARLY_SECONDS = 30
ASSUMED_LIFETIME_SECONDS, LONGEST_LIFETIME_SECONDS = 3600, 365 * 24 * 3600
MAX_REPLY_BYTES = 100_000
# RFC 6749, section 5.2. Any other text from the token endpoint might quote a secret.
_STANDARD_ERRORS = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
)


def has_live_token(connection: Connection) -> bool:
    return bool(connection.token_expires_at and connection.token_expires_at > timezone.now())


def renew_token(connection: Connection, deadline: float) -> None:
    """Leave `connection` with a newer token than it has, whichever worker fetches it."""
    stale = connection.token_serial
    while not _take_lease(connection):
        connection.refresh_from_db()
        if connection.token_serial != stale and connection.encrypted_access_token:
            return
        if connection.refresh_fault:
            raise NotCarriedOut(connection.refresh_fault)
        if time.monotonic() + POLL_SECONDS > deadline:
            raise RateLimited(_("Signing in to the upstream is taking long. Try again."))
        release_connection()
        time.sleep(POLL_SECONDS)

    ours = Connection.objects.filter(pk=connection.pk, token_serial=connection.token_serial)
    release_connection()
    try:
        granted = _request_token(connection, min(REFRESH_SECONDS, deadline - time.monotonic()))
    except NotCarriedOut as error:
        ours.update(refresh_lease=Now() + PAUSE_AFTER_FAULT, refresh_fault=error.message)
        raise
    on_live_connection(
        lambda: ours.update(token_serial=F("token_serial") + 1, refresh_lease=None, **granted)
    )
    for field, value in (granted | {"token_serial": connection.token_serial + 1}).items():
        setattr(connection, field, value)


def _take_lease(connection: Connection) -> bool:
    unchanged = Connection.objects.filter(pk=connection.pk, token_serial=connection.token_serial)
    free = unchanged.filter(Q(refresh_lease=None) | Q(refresh_lease__lte=Now()))
    return bool(free.update(refresh_lease=Now() + LEASE, refresh_fault=""))


def basic_authorization(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _request_token(connection: Connection, seconds: float) -> dict[str, Any]:
    """The columns that change."""
    form = {
        "grant_type": connection.auth,
        "scope": connection.scope,
        "refresh_token": connection.plain("refresh_token"),
    }
    headers, secret = {"Accept": "application/json"}, connection.plain("secret")
    if secret and connection.client_auth == Connection.ClientAuth.BASIC:
        pair = quote_plus(connection.client_id), quote_plus(secret)
        headers["Authorization"] = basic_authorization(*pair)
    else:
        form |= {"client_id": connection.client_id, "client_secret": secret}
    try:
        reply = outbound.send(
            "POST",
            connection.token_url,
            tenant=connection.tenant,
            headers=headers,
            data={name: value for name, value in form.items() if value},
            seconds=seconds,
            max_bytes=MAX_REPLY_BYTES,
        )
    except outbound.OutboundError as error:
        raise _no_token(error.message if error.never_sent else _("no whole reply came")) from None
    answer: dict[str, Any] = {}
    with suppress(ValueError):
        answer = as_dict(orjson.loads(reply.body))
    if not reply.ok or not (token := as_text(answer.get("access_token"))):
        code = answer.get("error")
        raise _no_token(f"HTTP {reply.status}" + (f", {code}" if code in _STANDARD_ERRORS else ""))

    lifetime = _lifetime(answer)
    usable = timedelta(seconds=lifetime - min(RENEW_EARLY_SECONDS, lifetime / 2))
    granted = {
        "encrypted_access_token": encrypt(token),
        "token_expires_at": timezone.now() + usable,
    }
    if form["refresh_token"] and (rotated := as_text(answer.get("refresh_token"))):
        granted["encrypted_refresh_token"] = encrypt(rotated)
    return granted


def _lifetime(answer: dict[str, Any]) -> int:
    with suppress(ValueError, OverflowError):
        return min(max(int(float(as_text(answer.get("expires_in")))), 0), LONGEST_LIFETIME_SECONDS)
    return ASSUMED_LIFETIME_SECONDS


def _no_token(cause: str) -> NotCarriedOut:
    return NotCarriedOut(
        _("The upstream gave no access token for this tenant (%(cause)s).") % {"cause": cause}
    )
