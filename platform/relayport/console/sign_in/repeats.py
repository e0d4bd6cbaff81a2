"""A double click on a form that replaces the session: sign-in, the code page, a new password.

The browser drops the first answer, and with it the new session's cookie. The second request then
names a session that is gone, and holds a code or password that is spent. So it waits for the first
and gets the same answer and session. It must have the same cookie, CSRF token and values.
"""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any

import orjson
from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import rotate_token
from django.utils.crypto import salted_hmac
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from relayport.console.access import access_of
from relayport.console.base.views import asked_back_url
from relayport.console.links import page_url
from relayport_tenants import secrets

View = Callable[..., HttpResponseBase]

KEPT_SECONDS = 20
POLL_SECONDS = 0.1
RUNNING = "running"


def keeping_session(view: View) -> View:
    @wraps(view)
    def once(request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or "csrfmiddlewaretoken" not in request.POST:
            return view(request)
        key = _key(request)
        # This ends: the mark of a request that died expires.
        while not cache.add(key, RUNNING, KEPT_SECONDS):
            if (answer := cache.get(key, RUNNING)) != RUNNING:
                return _replay(request, *answer)
            time.sleep(POLL_SECONDS)
        answer = None
        try:
            response = view(request)
            if isinstance(response, HttpResponseRedirect):
                answer = _pack(request, response)
            return response
        finally:
            if answer:
                cache.set(key, answer, KEPT_SECONDS)
            else:
                cache.delete(key)

    return csrf_protect(once)


def signing_in(view: View) -> View:
    """A slower second click comes from a browser that is signed in, with an outdated CSRF token."""
    protected = keeping_session(view)

    @csrf_exempt
    @wraps(view)
    def entrance(request: HttpRequest) -> HttpResponseBase:
        if request.method == "POST" and access_of(request.user):
            return HttpResponseRedirect(asked_back_url(request) or page_url("index"))
        return protected(request)

    return entrance


def _key(request: HttpRequest) -> str:
    session = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    identity = orjson.dumps([request.path, session, sorted(request.POST.lists())])
    return salted_hmac("relayport.sign_in.repeat", identity, algorithm="sha256").hexdigest()


def _pack(request: HttpRequest, response: HttpResponseRedirect) -> tuple[Any, ...]:
    request.session.save()
    storage: Any = messages.get_messages(request)
    said = [(message.level, str(message.message)) for message in storage]
    storage.used = False
    return response, secrets.encrypt(request.session.session_key or ""), said


def _replay(
    request: HttpRequest, response: HttpResponseRedirect, session_key: str, said: list[Any]
) -> HttpResponseRedirect:
    request.session = type(request.session)(secrets.decrypt(session_key))
    request.session.modified = True
    rotate_token(request)
    for level, text in said:
        messages.add_message(request, level, text)
    return response
