"""What an operation does, as a few words such as `cancel order`."""

import re

from relayport_tools.sources.importing.wording import verbs
from relayport_tools.sources.importing.wording.identifiers import PLACEHOLDERS, id_words, subject
from relayport_tools.sources.importing.wording.routes import Route, route_action
from relayport_tools.sources.operations import Operation
from relayport_tools.sources.reading.naming import singular, words

# How DRF, Laravel, Rails and API Platform end an id, for each method.
_ENDINGS = {
    method: re.compile(rf"(.+?) ({endings})(?: item| collection)?")
    for method, endings in {
        "GET": "get|list|index|retrieve|read|show",
        "POST": "post|create|store",
        "PUT": "put|update",
        "PATCH": "patch|partial update|update",
        "DELETE": "delete|destroy",
    }.items()
}
_PLAIN_VERBS = {
    "index": "list",
    "show": "get",
    "retrieve": "get",
    "store": "create",
    "put": "update",
    "partial update": "patch",
    "destroy": "delete",
}


def action_of(operation: Operation, route: Route | None) -> list[str]:
    """The operation's id less what a generator added to it, or else what its route says."""
    if route:
        return _declared(operation, route) or route_action(operation, route)
    declared = id_words(operation.operation_id)
    if operation.access == "read" and not verbs.READING & set(declared):
        return ["list" if operation.paging else "get", *declared]  # GraphQL queries are nouns
    return declared


def _declared(operation: Operation, route: Route) -> list[str]:
    """The action that the operation's id names, or an empty list if it only repeats the route."""
    declared = id_words(operation.operation_id, route.path)
    method, whole = route.method.lower(), words(operation.operation_id)
    suffix = [*words(route.path), method]
    if len(whole) > len(suffix) > 1 and whole[-len(suffix) :] == suffix:
        function = whole[: -len(suffix)]  # FastAPI adds the path and the method to its name.
        if subject(" ".join(function)):
            return function
    spoken = [word for word in subject(" ".join(declared)) if word != "id"]
    spelled = [word for word in subject(route.path) if word != "id"]
    if spoken[:1] == [method] and (
        spoken[1:] in (route.nouns, spelled)
        or ("by" in spoken and "api" in declared and _spells(spoken[1:], route))
    ):
        return []
    by_route = route_action(operation, route)
    if route.method == "POST" and verbs.leading(by_route) in verbs.LOOKING_UP:
        is_sure = verbs.opening(operation.title) in verbs.LOOKING_UP
        if spoken[:1] == ["post"] or (spoken[:1] == ["create"] and is_sure):
            return []
    ending = _ENDINGS.get(route.method)
    match = ending.fullmatch(" ".join(spoken)) if ending else None
    if not match:
        return declared
    nouns, verb = match[1].split(), match[2]
    if _spells(nouns, route) and not (nouns[0] in verbs.ALL and nouns[0] != route.nouns[0]):
        own, *rest = by_route
        spare = [noun for noun in nouns[1:] if noun in _spare(nouns, route)]
        action = ["list" if verb in ("list", "index") else own, *rest]
        return [*spare, *action] if verbs.MANNERS & set(spare) else [*action, *spare]
    if nouns[0] in verbs.ALL:
        return declared
    if operation.operation_id.endswith(f"_{method}"):
        if method in ("get", "patch", "delete"):
            return [method, *nouns]
        if method == "post" and nouns[-1:] == route.nouns[-1:]:  # not `like_post`
            return by_route
    return [_PLAIN_VERBS[verb], *nouns] if verb in _PLAIN_VERBS else declared


def _spells(nouns: list[str], route: Route) -> bool:
    """Whether these words hold all of the path's, and at most one more."""
    given = {singular(noun) for noun in nouns}
    path = {singular(noun) for noun in subject(PLACEHOLDERS.sub("", route.path))}
    return bool(path) and path <= given and len(_spare(nouns, route)) <= 1


def _spare(nouns: list[str], route: Route) -> set[str]:
    spelled = {"by", *map(singular, words(route.path))}
    return {noun for noun in nouns if singular(noun) not in spelled}
