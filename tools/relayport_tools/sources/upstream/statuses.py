"""An upstream's HTTP status as one of the contract's errors."""

import math
from contextlib import suppress
from typing import Any

import httpx2
from django.utils.translation import gettext as _

from relayport_tenants import errors, outbound
from relayport_tools.sources.messages import Reply
from relayport_tools.sources.parsing import as_dict, as_list, as_text
from relayport_tools.sources.refusals import quoted

LONGEST_RETRY_AFTER = 24 * 3600

_REFUSALS: dict[int, type[errors.ToolError]] = {
    402: errors.Forbidden,
    403: errors.Forbidden,
    451: errors.Forbidden,
    404: errors.NotFound,
    410: errors.NotFound,
    304: errors.Conflict,
    409: errors.Conflict,
    412: errors.Conflict,
    423: errors.Conflict,
    428: errors.Conflict,
}
_NOT_SIGNED_IN = (401, 407)
# A 302 or 303 may follow a write that was made, and a proxy's 503 one that was cut off.
_NEVER_STARTED = (301, 307, 308, 408, 421, 425, 501, 505)
_EXPLANATIONS = ("errors", "message", "error_description", "detail", "error", "title", "msg")


def error_for(reply: Reply, *, one_endpoint: bool = False) -> errors.ToolError:
    """With `one_endpoint`, as for GraphQL and MCP, a 404 is about the URL and not a record."""
    status, facts = reply.status, {"status": reply.status}
    wait = outbound.Reply(status, httpx2.Headers(reply.headers, "utf-8"), b"").retry_after
    if status == 429 or (status == 403 and wait is not None):
        seconds = math.ceil(min(wait or 1, LONGEST_RETRY_AFTER))
        return errors.RateLimited(_("The upstream asks for fewer calls. Try again."), seconds)
    if status in _NOT_SIGNED_IN:
        return errors.NotCarriedOut(
            _("The upstream refused this tenant's credential (HTTP %(status)d).") % facts
        )
    is_misdirected = one_endpoint and status in (404, 405)
    if is_misdirected or (300 <= status < 400 and status not in _REFUSALS):
        kind = errors.UpstreamError if status in (302, 303) else errors.NotCarriedOut
        return kind(
            _("The upstream answered HTTP %(status)d. Check the connection's base URL.") % facts
        )
    plain = _("The upstream answered HTTP %(status)d.") % facts
    if status in _NEVER_STARTED:
        return errors.NotCarriedOut(plain)
    if not 300 <= status < 500:
        return errors.UpstreamError(plain)  # Without its body, which may be a stack trace.
    reported = []
    with suppress(errors.UpstreamError, RecursionError):
        reported = _reasons(reply.content())
    return _REFUSALS.get(status, errors.InvalidArguments)(quoted(reported) if reported else plain)


def _reasons(content: Any, field: str = "", depth: int = 3) -> list[dict[str, str]]:
    """The sentences in an error body, whichever of the usual shapes it has."""
    if isinstance(content, str):
        return [{"field": field, "message": content}] if content.strip() else []
    if depth < 0:
        return []
    fields = {key.lower(): value for key, value in as_dict(content).items()}
    named = as_text(fields.get("field")) or ".".join(map(as_text, as_list(fields.get("loc"))))
    parts = [(named or field, item) for item in as_list(content)[:20]]
    parts += [(named or field, fields[key]) for key in _EXPLANATIONS if fields.get(key)]
    # Otherwise {"name": ["This field is required."]}.
    parts = parts or [each for each in as_dict(content).items() if isinstance(each[1], list | str)]
    return [reason for name, part in parts[:20] for reason in _reasons(part, name, depth - 1)]
