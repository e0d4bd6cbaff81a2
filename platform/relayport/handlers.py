"""What stands between the web server and Django's views."""

import logging
import random
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any
from wsgiref.types import InputStream, StartResponse, WSGIEnvironment

from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.db import connection
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import Resolver404, ResolverMatch, resolve
from django.utils import translation
from django.utils.http import parse_header_parameters
from django.utils.translation import gettext as _
from structlog.contextvars import bind_contextvars

from relayport_tenants.errors import (
    BodyTooLarge,
    MalformedRequest,
    NotFound,
    ToolError,
    our_fault,
)
from relayport_tools.transports import urls as tenant_urls

logger = logging.getLogger(__name__)

BARE_PATHS = ("/t/", "/healthz", "/readyz", "/metrics")
FIT_REQUEST_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)
MAX_CHUNKED_BYTES = 64 * 2**20
CHUNK_BYTES = 2**16
BODY_REFUSAL = "relayport.body_refusal"


def _error_response(error: ToolError) -> HttpResponse:
    return JsonResponse(error.as_body(), status=error.status)


def _tenant_route(path: str) -> ResolverMatch | None:
    """Straight from their own list, since every `include` on the way builds a match of its own."""
    for pattern in tenant_urls.urlpatterns:
        with suppress(Resolver404):
            if match := pattern.resolve(path):
                return match
    return None


class BareHandler:
    """No middleware, signals or HTML: tenant calls carry no cookies, and probes no public host."""

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        translation.deactivate()  # An admin page leaves its reader's language on the thread.
        try:
            response = self.get_response(WSGIRequest(environ))
        finally:
            connection.close()  # Back to the pool.
        start_response(f"{response.status_code} {response.reason_phrase}", [*response.items()])
        return [response.content]

    def get_response(self, request: HttpRequest) -> HttpResponse:
        try:
            match = _tenant_route(request.path_info[1:]) or resolve(request.path_info)
            return match.func(request, *match.args, **match.kwargs)
        except Http404:
            return _error_response(NotFound(_("There is nothing at this address.")))
        except Exception:
            logger.exception("Unexpected error")
            return _error_response(our_fault(request.META["HTTP_X_REQUEST_ID"]))


class SiteHandler(WSGIHandler):
    """The full stack, for admin, the management API and OAuth."""

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        if refusal := request.META.get(BODY_REFUSAL):
            return _error_response(refusal)
        return super().get_response(request)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> HttpResponseBase:
        if "HTTP_TRANSFER_ENCODING" not in environ or environ.get("CONTENT_LENGTH"):
            return super().__call__(environ, start_response)
        # Django takes a body of unknown length for an empty one.
        with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as body:
            environ[BODY_REFUSAL] = _copy_body(environ["wsgi.input"], body)
            environ["CONTENT_LENGTH"] = str(body.tell())
            environ["wsgi.input"] = body
            body.seek(0)
            return super().__call__(environ, start_response)


def _copy_body(source: InputStream, target: IO[bytes]) -> ToolError | None:
    try:
        while chunk := source.read(CHUNK_BYTES):
            target.write(chunk)
            if target.tell() > MAX_CHUNKED_BYTES:
                message = _("A chunked body may have at most %(limit)d MB.")
                return BodyTooLarge(message % {"limit": MAX_CHUNKED_BYTES // 2**20})
    except OSError:
        return MalformedRequest(_("The body was cut off."))
    return None


def _readable(content_type: str) -> str:
    """Without its parameters if Django would crash on them, before any view could refuse."""
    try:
        charset = parse_header_parameters(content_type)[1].get("charset", "utf-8")
        b"\xff".decode(charset, "replace")
    except (LookupError, ValueError):
        return content_type.partition(";")[0]
    return content_type


class Application:
    """Gives each request an id and hands it to one of the two handlers."""

    def __init__(self) -> None:
        self.bare = BareHandler()
        self.site = SiteHandler()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request_id = environ.get("HTTP_X_REQUEST_ID", "")
        if not FIT_REQUEST_ID.fullmatch(request_id):
            request_id = environ["HTTP_X_REQUEST_ID"] = f"{random.getrandbits(64):016x}"
        bind_contextvars(request_id=request_id)
        if ";" in environ.get("CONTENT_TYPE", ""):
            environ["CONTENT_TYPE"] = _readable(environ["CONTENT_TYPE"])

        def start_with_id(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            return start_response(status, [*headers, ("X-Request-ID", request_id)], *error)

        if environ["PATH_INFO"].startswith(BARE_PATHS):
            return self.bare(environ, start_with_id)
        response: Any = self.site(environ, start_with_id)
        if not isinstance(response, HttpResponse):
            return response
        # Closing now frees the database connection, and a list is the server's quickest path.
        response.close()
        return [response.content]
