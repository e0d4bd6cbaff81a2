"""Which addresses a client may be sent back to."""

import re
from urllib.parse import urlsplit

from oauthlib.uri_validate import is_absolute_uri

from relayport.portal.oauth.models import MAX_URL_LENGTH

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# Any other scheme is taken for a native app's own (RFC 8252), such as cursor://.
BROWSER_SCHEMES = (
    *("about", "blob", "data", "file", "filesystem", "ftp", "intent", "javascript"),
    *("vbscript", "view-source", "ws", "wss"),
)
_URI_CHARACTERS = re.compile(r"[\w\-.~:/?\[\]@!$&'()*+,;=%]+", re.ASCII)


def is_acceptable(uri: object) -> bool:
    if not isinstance(uri, str) or len(uri) > MAX_URL_LENGTH or not _URI_CHARACTERS.fullmatch(uri):
        return False
    try:
        parts = urlsplit(uri)
        if parts.port == 0 or "@" in parts.netloc or not is_absolute_uri(uri):
            return False
    except ValueError:
        return False
    if parts.scheme == "http":
        return parts.hostname in LOOPBACK_HOSTS
    return bool(parts.hostname) if parts.scheme == "https" else parts.scheme not in BROWSER_SCHEMES


def is_registered(uri: str, registered: list[str]) -> bool:
    """An exact match, except that a native app listens on whichever port is free."""
    return is_acceptable(uri) and _comparable(uri) in map(_comparable, registered)


def is_on_this_device(uri: str) -> bool:
    parts = urlsplit(uri)
    return parts.scheme != "https" or parts.hostname in LOOPBACK_HOSTS


def destination(uri: str) -> str:
    """The part by which a person can tell who gets the code."""
    parts = urlsplit(uri)
    if parts.scheme in ("http", "https"):
        return parts.netloc
    return f"{parts.scheme}://{parts.netloc}"


def _comparable(uri: str) -> object:
    parts = urlsplit(uri)
    return (parts.hostname, parts.path, parts.query) if parts.scheme == "http" else uri
