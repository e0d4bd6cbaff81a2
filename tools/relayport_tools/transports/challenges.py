"""The `WWW-Authenticate` header, from which an MCP client learns how to sign in."""

from collections.abc import Callable
from functools import wraps
from urllib.parse import urlsplit

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path

from relayport_tools.transports.http import absolute_url, bearer_token

HEADER = "WWW-Authenticate"


def points_to_sign_in(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Add the address of the endpoint's metadata (RFC 9728) to a view's challenges."""

    @wraps(view)
    def endpoint(request: HttpRequest, tenant: str) -> HttpResponse:
        response = view(request, tenant)
        if response.status_code != 200 and HEADER in response:
            response[HEADER] = _with_metadata(request, response[HEADER])
        return response

    return endpoint


def _with_metadata(request: HttpRequest, challenge: str) -> str:
    try:
        url = urlsplit(absolute_url(request, escape_uri_path(request.path)))
    except DisallowedHost:
        return challenge
    metadata = f"{url.scheme}://{url.netloc}/.well-known/oauth-protected-resource{url.path}"
    details = challenge.removeprefix("Bearer").strip()
    if not details and bearer_token(request):
        details = 'error="invalid_token"'
    return f'Bearer resource_metadata="{metadata}"' + (f", {details}" if details else "")
