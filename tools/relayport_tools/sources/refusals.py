"""Errors that an upstream reports in the body of a reply, as our error codes."""

import re
from typing import Any

from django.utils.translation import gettext as _

from relayport_tenants import errors
from relayport_tools.sources.naming import folded, prose
from relayport_tools.sources.parsing import as_dict, as_list, as_text

# Matched against an error's folded code or, failing that, its message. The first match wins.
_KINDS: list[tuple[str, type[errors.ToolError]]] = [
    ("internal|timeout|timedout|servererror|serviceunavailable|fatal", errors.UpstreamError),
    ("throttl|ratelimit|toomanyrequests", errors.RateLimited),
    # The upstream refused our credential, which is no fault of the caller's token.
    (
        "unauthenticated|unauthorized|notauthed|invalidauth|jwt|expiredsignature",
        errors.NotCarriedOut,
    ),
    (
        "forbidden|permission|accessdenied|notauthorized|(missing|insufficient)scope",
        errors.Forbidden,
    ),
    ("notfound|doesnotexist", errors.NotFound),
    ("conflict|already|duplicate|unique|^taken$|insufficientstock", errors.Conflict),
    (
        "baduserinput|badrequest|validation|invalid|parsefailed|unprocessable",
        errors.InvalidArguments,
    ),
]
_MAX_QUOTED = 5


def refusal(reported: list[Any], otherwise: type[errors.ToolError]) -> errors.ToolError:
    first = reported[0]
    extensions = as_dict(as_dict(first).get("extensions"))
    holders = (extensions, as_dict(extensions.get("exception")), as_dict(first))
    codes = [
        holder.get(key)
        for holder in holders
        for key in ("code", "type", "errorType", "classification")
    ]
    clues = [folded(as_text(clue)[:300]) for clue in (*codes, _message(first))]
    kind = next(
        (kind for clue in clues for pattern, kind in _KINDS if re.search(pattern, clue)), otherwise
    )
    return kind(quoted(reported))


def quoted(reported: list[Any]) -> str:
    sentences = []
    for error in reported[:_MAX_QUOTED]:
        field = as_dict(error).get("field")
        place = ".".join(map(as_text, as_list(field))) or as_text(field)
        sentences.append(prose(f"{place}: {_message(error)}" if place else _message(error), 300))
    return _("The upstream answered: %(errors)s") % {"errors": "; ".join(dict.fromkeys(sentences))}


def _message(error: Any) -> str:
    return as_text(error) or as_text(as_dict(error).get("message") or as_dict(error).get("code"))
