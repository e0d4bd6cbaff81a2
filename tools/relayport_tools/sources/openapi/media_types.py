"""Media types as a document declares them, and the bytes of a body in their charset."""

import re
from email.message import Message
from typing import Any
from urllib.parse import quote, unquote

from django.utils.translation import gettext as _

from relayport_tenants.base.errors import InvalidArguments
from relayport_tools.sources.operations import Unusable
from relayport_tools.sources.reading.parsing import as_text

JSON = "application/json"
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_BOUNDARY = re.compile(r";\s*boundary=[^;]*", re.IGNORECASE)
_ESCAPED_NON_ASCII = re.compile("(%[89A-F][0-9A-F])+")


def bare_media_type(media_type: Any) -> str:
    return as_text(media_type).partition(";")[0].strip().lower()


def header_value(declared: Any) -> str:
    """A media type with its parameters, for `Content-Type` or `Accept`. A range becomes JSON."""
    name, mark, parameters = _BOUNDARY.sub("", as_text(declared)).strip("; ").partition(";")
    value = (JSON if "*" in name or not name else name) + mark + parameters
    if not (value.isascii() and value.isprintable()):
        raise Unusable(_("Its media type %(type)s cannot be sent.") % {"type": ascii(value)})
    return value


def content_type_of(declared: Any) -> str:
    value = header_value(declared)
    try:
        "".encode(_charset(value))
    except (LookupError, UnicodeError):
        raise Unusable(_("Its media type %(type)s cannot be sent.") % {"type": value}) from None
    return value


def encoded(body: str, content_type: str) -> bytes:
    if ";" not in content_type:
        return body.encode()
    charset = _charset(content_type)
    try:
        if bare_media_type(content_type) == FORM:  # its escapes were written for UTF-8
            return _ESCAPED_NON_ASCII.sub(
                lambda match: quote(unquote(match[0]), safe="", encoding=charset), body
            ).encode()
        return body.encode(charset)
    except UnicodeError:
        raise InvalidArguments(
            _("The upstream takes only text that can be written in %(charset)s.")
            % {"charset": charset}
        ) from None


def _charset(content_type: str) -> str:
    header = Message()
    header["Content-Type"] = content_type
    return header.get_content_charset() or "utf-8"
