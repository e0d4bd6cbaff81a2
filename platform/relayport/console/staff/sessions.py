"""Ends a person's sessions without touching the session store, which may be a host's.

Each session notes when it signed in. One that is older than the person's `SessionCutoff`, or that
has no such note, is signed out when it next opens the console.
"""

from typing import Any

from django.contrib.auth import SESSION_KEY, logout
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from relayport.console.links import page_url
from relayport.console.models import SessionCutoff

SIGNED_IN_AT = "relayport_signed_in_at"


def note_sign_in(request: HttpRequest | None = None, **kwargs: Any) -> None:
    if request is not None and hasattr(request, "session"):
        request.session[SIGNED_IN_AT] = timezone.now().timestamp()


def end_sessions(user: Any) -> None:
    SessionCutoff.objects.update_or_create(user=user, defaults={"at": timezone.now()})


def gate(request: HttpRequest) -> HttpResponseBase | None:
    # A host may know its users by other means than a session.
    if SESSION_KEY not in request.session:
        return None
    cutoff = SessionCutoff.objects.filter(user=request.user.pk).first()
    if cutoff is None or request.session.get(SIGNED_IN_AT, 0) > cutoff.at.timestamp():
        return None
    logout(request)
    return redirect_to_login(request.get_full_path(), page_url("login"))
