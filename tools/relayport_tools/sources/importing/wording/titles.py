"""Gives each operation a title in words, and a description that opens with what it does."""

import re

from relayport_tools.sources.importing.wording import verbs
from relayport_tools.sources.importing.wording.identifiers import id_words
from relayport_tools.sources.importing.wording.routes import Route, route_action
from relayport_tools.sources.operations import Operation
from relayport_tools.sources.reading.naming import prose, singular, words
from relayport_tools.sources.schemas.summaries import MAX_TITLE

_IDENTIFIER = re.compile(r"[\w.\\@/-]*([a-z][A-Z]|[A-Za-z][_.@][A-Za-z])[\w.\\@/-]*", re.ASCII)
_NO_SUMMARY = re.compile(r"((GET|POST|PUT|PATCH|DELETE) )?/\S*|[-=*#]{3}.*|[0-9a-f]{32}|\W*")
_ACRONYMS = {"id", "url", "api", "sms", "pdf", "csv", "sku", "ip", "ai"}
_QUANTITIES = {"one", "many", "all", "by", "id"}
_WRITING = verbs.CHANGING | verbs.AMBIGUOUS
_SPOKEN = {"patch": ["partially", "update"], "lookup": ["look", "up"], "destroy": ["delete"]}
_SPOKEN_BY_METHOD = {("GET", "index"): "list", ("POST", "store"): "create"}


def described(
    operation: Operation, route: Route | None, action: list[str], *, is_repeated: bool
) -> Operation:
    """The operation with a readable title and description.

    `is_repeated` means that another method on the same path has the same first sentence, as Django
    REST framework generates.
    """
    title, text = operation.title, operation.description
    if _IDENTIFIER.fullmatch(title):
        if not operation.operation_id:
            action = id_words(title)
        title, text = "", text.removeprefix(title).lstrip(". ")
    elif _NO_SUMMARY.fullmatch(title) or _is_bare(words(title)):
        title, text = "", text.removeprefix(title).lstrip(". ")
    made = _title(operation, route, action)
    if route and route.method in ("PUT", "PATCH") and verbs.opening(text) == "update":
        is_repeated = False
    if is_repeated or not _describes_the_action(operation, route, title, text):
        if not re.match(rf"{re.escape(made)}\b", text, re.IGNORECASE):
            text = f"{made}. {text}".strip()
        if is_repeated:
            title = made
    return operation.model_copy(update={"title": title or made, "description": text})


def _is_bare(action: list[str]) -> bool:
    """`Get one` and `create` leave out what they get or create."""
    said = [word for word in action if word not in _QUANTITIES and word not in verbs.MANNERS]
    plain = verbs.READING | verbs.DELETING | {"create", "update", "patch", "show", "add", "save"}
    return len(said) == 1 and said[0] in plain | {"index", "store"}


def _describes_the_action(operation: Operation, route: Route | None, title: str, text: str) -> bool:
    verb = verbs.opening(text)
    if not text or verb == "return":
        return bool(title)
    if not words(title or text[:20]):
        return True  # It is in another script, where an English opening would not help.
    if operation.access == "read" or operation.looks_like_read:
        return bool(title) or verb in verbs.LOOKING_UP
    if route is None:
        return bool(verb)
    if title:
        said = words(title)
        has_unknown_verb = not verb and said[1:2] in (["a"], ["an"], ["the"], ["this"])
        return has_unknown_verb or any(verbs.stem(each) in _WRITING for each in said)
    return verb in (verbs.DELETING if route.method == "DELETE" else verbs.CHANGING)


def _title(operation: Operation, route: Route | None, action: list[str]) -> str:
    reordered = verbs.verb_first(action)
    if (
        operation.access == "read"
        or operation.looks_like_read
        or verbs.leading(reordered) not in ("list", "filter", "read")
    ):
        action = reordered
    if route and action:
        action = _completed(operation, route, action)
    elif _is_bare(action) and operation.tags:
        action = [*action, *words(operation.tags[0])]
    if action and (route or action[0] != "destroy"):
        action = [*_SPOKEN.get(action[0], action[:1]), *action[1:]]
    capitals = re.findall(r"[A-Z]{2,}(?![a-z])", operation.operation_id)
    acronyms = _ACRONYMS | (
        set() if operation.operation_id.isupper() else {*map(str.lower, capitals)}
    )
    text = " ".join(word.upper() if word in acronyms else word for word in action)
    return prose(text[:1].upper() + text[1:] or operation.identity, MAX_TITLE)


def _completed(operation: Operation, route: Route, action: list[str]) -> list[str]:
    """Add the path's noun if the action has no noun, and the method's verb if it has no verb."""
    if _is_bare(action):
        verb = next(word for word in action if word not in _QUANTITIES | verbs.MANNERS)
        nouns = [word for word in route.nouns if word not in {verb, *_QUANTITIES}] or ["root"]
        verb = _SPOKEN_BY_METHOD.get((route.method, verb), verb)
        is_one = route.on_one or "one" in action or (verb == "create" and len(action) == 1)
        last = [singular(noun) if is_one else noun for noun in nouns[-1:]]
        return [verb, *(["all"] if "all" in action else []), *map(singular, nouns[:-1]), *last]
    verb = verbs.leading(action)
    if verb not in verbs.ALL and route.method in ("GET", "DELETE"):
        return [*route_action(operation, route)[:1], *action]
    if verb in verbs.READING and route.method == "DELETE":
        return route_action(operation, route)
    return action
