"""Requests to an upstream, its replies, and what a tool makes of them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from email.message import Message
from typing import Any
from urllib.parse import quote, unquote_plus

from django.utils.translation import gettext as _

from relayport_tenants.errors import UpstreamError
from relayport_tools.sources.naming import folded, singular


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None

    def with_query(self, name: str, value: str) -> "Request":
        """This request with `name` set in its query, in place of any value that it had."""
        address, _mark, query = self.url.partition("?")
        pairs = [*query_without(query, {name}), f"{quote(name, safe='')}={quote(value, safe='')}"]
        return replace(self, url=f"{address}?{'&'.join(pairs)}")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers.items() if key.lower() == name), "")

    def content(self) -> Any:
        """The body as a JSON value or as text; None if it is empty."""
        if not self.body.strip():
            return None
        declared = Message()
        declared["content-type"] = self.header("content-type")
        media_type = declared.get_content_type()
        try:
            text = self.body.decode(declared.get_content_charset("utf-8")).removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            raise UpstreamError(_("The upstream's reply is not text.")) from None
        try:
            # Many upstreams send JSON under another media type.
            return json.loads(text, parse_constant=lambda name: None)
        except (ValueError, RecursionError):
            if "html" in media_type or text.lstrip()[:14].lower().startswith(
                ("<!doctype html", "<html")
            ):
                raise UpstreamError(_("The upstream sent a web page instead of data.")) from None
            if "json" in media_type and text.lstrip()[:1] in ("{", "[", "<"):
                raise UpstreamError(_("The upstream's reply is not valid JSON.")) from None
            return text


@dataclass(frozen=True)
class Result:
    data: dict[str, Any]
    next_position: dict[str, Any] | None = None  # for a page that is not the last
    record_id: str | None = None


Send = Callable[[Request], Reply]


class UnsuccessfulReply(Exception):
    """The upstream answered with a status other than 2xx."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"HTTP {reply.status}")
        self.reply = reply


def query_without(query: str, names: set[str]) -> list[str]:
    """The pairs of a query, still encoded as they were, less those with one of `names`."""
    pairs = filter(None, query.split("&"))
    return [pair for pair in pairs if unquote_plus(pair.partition("=")[0]) not in names]


def record_id(value: Any, noun: str = "") -> str | None:
    """The id of a record, or of the one record that a reply wraps. `noun` is what it is."""
    if not isinstance(value, dict):
        return None
    own = f"{singular(folded(noun))}id"
    inner = {
        key: each[0] if isinstance(each, list) and len(each) == 1 else each
        for key, each in value.items()
    }
    wrapped = {key: each for key, each in inner.items() if isinstance(each, dict)}
    # A wrapper may have an id of its own, so a record with an id named after it comes first.
    for key, record in wrapped.items():
        if (
            f"{singular(folded(key))}id" == own
            and isinstance(value[key], list)
            and (found := _id_among(record, (own,)))
        ):
            return found
    if found := _id_among(value, ("id", own, "sid", "uuid", "uid", "guid")):
        return found
    for key, record in wrapped.items():
        if found := _id_among(record, ("id", own, f"{singular(folded(key))}id", "uuid", "uid")):
            return found
    return None


def _id_among(record: dict[str, Any], names: tuple[str, ...]) -> str | None:
    values = {folded(key): value for key, value in record.items() if type(value) in (str, int)}
    return next((str(values[name]) for name in names if values.get(name, "") != ""), None)
