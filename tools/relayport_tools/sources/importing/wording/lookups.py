"""Tells a look-up by POST from a write.

A read needs no approval, and an admin may well trust what is proposed. So any sign of a change
outweighs every sign of a look-up.
"""

import re

from relayport_tools.sources.importing.wording import verbs
from relayport_tools.sources.importing.wording.routes import Route, route_action
from relayport_tools.sources.operations import Operation
from relayport_tools.sources.reading.naming import singular, words

# Words that make a look-up doubtful: `get token` issues a token, `get next` takes from a queue, and
# `search index` builds an index.
_DOUBTFUL = frozenset(
    """
    and or then token otp password secret credential session captcha lock lease next pop claim
    saved index job history alert async sql graphql mutation run exec refresh sync start stop
    import upload export trigger favorite bookmark pin recent
    """.split()  # noqa: SIM905
)
_PROGRAMS = {"sql", "statement", "statements", "script", "command", "mutation", "cypher", "update"}
_CHECKED = {"availability", "available", "exist", "existing", "existence", "eligibility"}
# A verb after one of these is something more that it does: "finds a tag, or creates it".
_LINKS = {"and", "or", "then", "also", "will", "otherwise"}
_PASSIVE = re.compile(
    r"(?<!that )(?<!which )\b(will be|is|are|gets?) (also |then |automatically )?"
    r"(created|added|saved|deleted|removed|updated|marked|charged|consumed)\b"
)
_CHANGES = verbs.CHANGING | {"store", "import", "lock", "claim", "trigger", "refresh", "sync"}


def looks_like_read(operation: Operation, route: Route | None, action: list[str]) -> bool:
    if route is None or route.method != "POST":
        return False
    verb = verbs.leading(action)
    if verb not in verbs.ALL and route.segments and route.segments[-1][-1] in verbs.LOOKING_UP:
        # `orderSearch` is a look-up and `sortList` is not. Only the path can tell.
        verb = verbs.leading(route_action(operation, route))
    if verb not in verbs.LOOKING_UP and not (verb == "check" and _CHECKED & set(action)):
        return False
    said = {*action, *(word for segment in route.segments[-2:] for word in segment)}
    if said & verbs.CHANGING or {singular(word) for word in said} & _DOUBTFUL:
        return False
    if _describes_change(operation.description) or _takes_code(operation, verb):
        return False
    if verb in ("list", "filter", "query", "search") and _is_a_noun(verb, route):
        return False
    if verb in ("fetch", "list") and re.search(rf"\}}[/:]{verb}/?$", route.path):
        return operation.paging is not None  # It may pull a feed, or put a product on sale.
    return True


def _is_a_noun(verb: str, route: Route) -> bool:
    """`listShare`, for `POST /lists/{id}/share`, is about a list."""
    records = [singular(segment[-1]) for segment in route.segments if segment[-1] != verb]
    is_of_one = f"/{verb}/{{" in route.path and not route.on_one
    return verb in records or is_of_one or (route.keeps_records and verb in route.nouns)


def _describes_change(description: str) -> bool:
    for place, sentence in enumerate(re.split(r"[.;] ", description)):
        said = words(sentence)
        for before, word in zip(["", *said], said, strict=False):
            # After the first two sentences, "Set the filter to…" is an instruction to the caller,
            # while "Sets…" still describes the operation.
            is_opening = not before and (place < 2 or word.endswith("s"))
            if (is_opening or before in _LINKS) and verbs.stem(word) in _CHANGES:
                return True
        if _PASSIVE.search(sentence):
            return True
    return False


def _takes_code(operation: Operation, verb: str) -> bool:
    """A query in SQL or a language like it can write."""
    arguments = {
        name.lower(): schema for name, schema in operation.input_schema["properties"].items()
    }
    texts = {name for name, schema in arguments.items() if schema.get("type") == "string"}
    return bool(_PROGRAMS & set(arguments) or (verb == "query" and texts & {"query", "q", "body"}))
