"""A browser in which someone has signed in has tries of its own at that name.

A stranger who fails five times then locks the name everywhere but there.
"""

import secrets
from datetime import timedelta

from django.http import HttpRequest, HttpResponseBase

COOKIE = "relayport_browser"
KEPT = timedelta(days=365)


def remember(request: HttpRequest, response: HttpResponseBase, name: str) -> None:
    response.set_signed_cookie(
        COOKIE,
        secrets.token_hex(16),
        salt=name.casefold(),
        max_age=KEPT,
        secure=request.is_secure(),
        httponly=True,
        samesite="Lax",
    )


def browser_id(request: HttpRequest, name: str) -> str:
    """Empty unless this name was the last to sign in here."""
    return request.get_signed_cookie(COOKIE, "", salt=name.casefold(), max_age=KEPT) or ""
