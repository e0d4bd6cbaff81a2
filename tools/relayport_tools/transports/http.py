"""HTTP handling that the MCP and REST transports share."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import DisallowedHost
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.csrf import csrf_exempt

from relayport_tenants.base.conf import PUBLIC_URL, Setting
from relayport_tenants.base.django_internals import mark_as_logged
from relayport_tenants.base.errors import BodyTooLarge, MalformedRequest
from relayport_tools.contract import MAX_BODY_BYTES

View = TypeVar("View", bound=Callable[..., Any])

# Web origins, such as https://app.example.com, that may send requests besides our own.
ALLOWED_ORIGINS: Setting[list[str]] = Setting("RELAYPORT_ALLOWED_ORIGINS", [])
FOREIGN_ORIGIN = _("Requests from this web origin are not allowed.")


def tenant_view(view: View) -> View:
    """Exempt a view from the host project's login, CSRF and ATOMIC_REQUESTS handling.

    These views authenticate by token, and the pipeline manages its own transactions.
    """
    return non_atomic_requests(csrf_exempt(login_not_required(view)))


def json_response(
    body: bytes, status: int = 200, headers: Mapping[str, str] | None = None
) -> HttpResponse:
    response = HttpResponse(body, "application/json; charset=utf-8", status, headers=headers)
    response["Content-Length"] = len(body)
    response["Cache-Control"] = "no-store"
    # The pipeline logs each call; Django would log every 4xx again, and mail each 5xx.
    mark_as_logged(response)
    return response


def bearer_token(request: HttpRequest) -> str:
    scheme, _space, token = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def read_body(request: HttpRequest) -> bytes:
    meta = request.META
    # Django's WSGI request reads only as far as Content-Length, which a chunked body lacks.
    is_chunked = "wsgi.input" in meta and not meta.get("CONTENT_LENGTH")
    stream = meta["wsgi.input"] if is_chunked and "HTTP_TRANSFER_ENCODING" in meta else request
    try:
        body = stream.read(MAX_BODY_BYTES + 1)
    except OSError:
        raise MalformedRequest(_("The body was cut off.")) from None
    if len(body) > MAX_BODY_BYTES:
        raise BodyTooLarge(_("The body is larger than 1 MB."))
    return body


def is_foreign_origin(request: HttpRequest) -> bool:
    """Whether a web page on another site sent this, directly or by DNS rebinding."""
    origin = request.META.get("HTTP_ORIGIN")
    if origin is None or origin in ALLOWED_ORIGINS.value:
        return False
    try:
        return origin.partition("://")[2] != request.get_host()
    except DisallowedHost:
        return True


def absolute_url(request: HttpRequest, path: str) -> str:
    public = PUBLIC_URL.value.rstrip("/")
    return public + path if public else request.build_absolute_uri(path)
