"""Reads the parameters of OAuth requests."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.utils.translation import gettext as _
from oauthlib import oauth2
from oauthlib.common import Request

MAX_PARAMETERS = 50
MAX_VALUE_LENGTH = 4000
# oauthlib makes every parameter an attribute of its request, even `client` and `scopes`, which
# it then trusts. So it is shown only these.
KNOWN = (
    *("client_id", "client_secret", "code", "code_challenge", "code_challenge_method"),
    *("code_verifier", "grant_type", "redirect_uri", "refresh_token", "resource"),
    *("response_type", "scope", "state", "token"),
)


def oauth_request(encoded: str, authorization: str = "") -> Any:
    """From a query or a form. As RFC 6749 says, an empty or unknown parameter is ignored."""
    try:
        pairs = parse_qsl(encoded, errors="strict", max_num_fields=MAX_PARAMETERS)
    except ValueError:
        raise oauth2.InvalidRequestFatalError(_("The request is not form-encoded.")) from None
    known: dict[str, str] = {}
    for name, value in pairs:
        if name not in KNOWN:
            continue
        if name in known or "\0" in value or len(value) > MAX_VALUE_LENGTH:
            raise oauth2.InvalidRequestFatalError(
                _("%(name)s is repeated, too long or not text.") % {"name": name}
            )
        known[name] = value
    request: Any = Request("/", "POST", urlencode(known), {"Authorization": authorization})
    # Before oauthlib 4, a request without this parameter has no such attribute.
    request.resource = known.get("resource")
    return request
