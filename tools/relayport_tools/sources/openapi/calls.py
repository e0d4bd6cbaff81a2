"""One call of an HTTP operation: its requests, and what their replies mean."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from django.utils.translation import gettext as _

from relayport_tenants.base.errors import UpstreamError
from relayport_tools.sources.messages import (
    Result,
    Send,
    UnsuccessfulReply,
    UpstreamRequest,
    UpstreamResponse,
    query_without,
)
from relayport_tools.sources.openapi import styles
from relayport_tools.sources.openapi.requests import Values, build_request
from relayport_tools.sources.operations import HttpBinding, Operation, Paging
from relayport_tools.sources.paging.envelopes import Envelope, parse_envelope
from relayport_tools.sources.paging.walking import (
    PagePosition,
    is_resizable,
    stale_in_link,
    with_paging_values,
)
from relayport_tools.sources.replies.evidence import check_success
from relayport_tools.sources.replies.record_ids import written_id

_URL_PUNCTUATION = "%/?:@!$&'()*+,;=[]"
_BARE_ID = re.compile(r"(?!(?i:ok|created|success)$)[\w-]{1,200}")


@dataclass(frozen=True)
class HttpCall:
    operation: Operation
    binding: HttpBinding
    values: Values
    base_url: str
    send: Send
    pinned: set[str]  # names of the parameters that the connection sets

    def result(self) -> Result:
        reply, content = self._exchange(build_request(self.binding, self.values, self.base_url))
        data = (
            content if isinstance(content, dict) else {} if content is None else {"value": content}
        )
        return Result(data, record_id=self._record_id(reply, content))

    def page(self, paging: Paging, here: PagePosition) -> Envelope:
        request = build_request(
            self.binding, with_paging_values(paging, here, self.values), self.base_url
        )
        if here.url:
            request = replace(request, url=self._followed(here.url, request))
            if paging.size and is_resizable(paging, here):
                request = request.with_query(paging.size.name, str(here.size))
        reply, content = self._exchange(request)
        envelope = parse_envelope(paging, content, reply.headers)
        follows = envelope.next_url and self.binding.method == "GET"
        stale = stale_in_link(paging, here, envelope.next_url)
        return replace(
            envelope, next_url=self._local(envelope.next_url, request, stale) if follows else ""
        )

    def _exchange(self, request: UpstreamRequest) -> tuple[UpstreamResponse, Any]:
        reply = self.send(request)
        if not 200 <= reply.status < 300:
            raise UnsuccessfulReply(reply)
        content = reply.content()
        check_success(self.operation, content, self.values)
        return reply, content

    def _local(self, next_url: str, request: UpstreamRequest, stale: set[str]) -> str:
        """Reduce the upstream's next-page link to a path and query, without host or fixed
        arguments.

        The path is kept only if it lies under the base URL. Behind a proxy it often does not.
        """
        try:
            target = urlsplit(urljoin(request.url, next_url))
        except ValueError:
            raise UpstreamError(_("The upstream's link to the next page is not a URL.")) from None
        base_path = urlsplit(self.base_url).path.rstrip("/")
        is_inside = target.path.startswith(f"{base_path}/") and ".." not in unquote(
            target.path
        ).split("/")
        own_path = urlsplit(build_request(self.binding, self.values, self.base_url).url).path
        # A router may not know the prefix that it is served under: `/recipes` for `/api/recipes`.
        is_own = own_path.endswith(target.path)
        path = target.path.removeprefix(base_path) if is_inside and not is_own else ""
        query = "&".join(query_without(target.query, self.pinned | stale))
        return quote(f"{path}?{query}", safe=_URL_PUNCTUATION, errors="replace")

    def _followed(self, local: str, request: UpstreamRequest) -> str:
        path, _mark, query = local.partition("?")
        base, _mark, base_query = self.base_url.partition("?")
        pairs = query_without(query, set())
        # Laravel's links name only the page. The filters and the page size have to be sent again.
        names = {pair.partition("=")[0] for pair in pairs}
        if not path and names in ({"page"}, {"cursor"}):
            pairs += query_without(request.url.partition("?")[2], names | self.pinned)
        pairs += [pair for pair in base_query.split("&") if pair and pair not in pairs]
        for parameter, value in self.values.items():
            if parameter.location == "query" and parameter.name in self.pinned:
                pairs += styles.in_query(parameter, value)
        address = base.rstrip("/") + path if path else request.url.partition("?")[0]
        return f"{address}?{'&'.join(pairs)}".removesuffix("?")

    def _record_id(self, reply: UpstreamResponse, content: Any) -> str | None:
        # What the connection sets, such as the tenant's account, is hidden from the caller.
        given = {
            each: styles.plain(value) if each.location == "path" else value
            for each, value in self.values.items()
            if each.name not in self.pinned
        }
        return written_id(self.operation, content, given, _created_id(reply, content))


def _created_id(reply: UpstreamResponse, content: Any) -> str:
    """A 201 names its record in the `Location` header, or answers with the bare id."""
    if reply.status != 201:
        return ""
    location = reply.header("location").partition("?")[0].rstrip("/")
    is_bare = type(content) in (str, int) and "json" in reply.header("content-type")
    bare = str(content) if is_bare and _BARE_ID.fullmatch(str(content)) else ""
    return unquote(location.rpartition("/")[2]) or bare
