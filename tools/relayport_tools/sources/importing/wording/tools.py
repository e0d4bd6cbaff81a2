"""Gives names, titles and descriptions to the operations of any kind of document."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from relayport_tools.sources.importing.wording.actions import action_of
from relayport_tools.sources.importing.wording.lookups import looks_like_read
from relayport_tools.sources.importing.wording.names import (
    candidate_names,
    choose_names,
    precedence,
)
from relayport_tools.sources.importing.wording.routes import Route, routes_of
from relayport_tools.sources.importing.wording.titles import described
from relayport_tools.sources.operations import Operation


def name_and_describe(
    operations: Sequence[Operation], given: Mapping[str, str], taken: Collection[str]
) -> list[Operation]:
    """Name and describe operations whose title and description are still the document's own."""
    routes = routes_of(operations)
    openings = Counter(_opening(each, routes.get(each.identity)) for each in operations)
    worded = []
    for operation in name_operations(operations, given, taken):
        route = routes.get(operation.identity)
        action = action_of(operation, route)
        is_lookup = looks_like_read(operation, route, action)
        marked = operation.model_copy(update={"looks_like_read": is_lookup})
        is_repeated = openings[_opening(operation, route)] > 1
        worded.append(described(marked, route, action, is_repeated=is_repeated))
    return worded


def name_operations(
    operations: Sequence[Operation], given: Mapping[str, str], taken: Collection[str]
) -> list[Operation]:
    """Those in `given` get that name. One that has a name keeps it, unless it is `taken`."""
    routes = routes_of(operations)
    candidates = {}
    for operation in sorted(operations, key=precedence):
        route = routes.get(operation.identity)
        inferred = candidate_names(operation, route, action_of(operation, route))
        candidates[operation.identity] = chain(filter(None, [operation.name]), inferred)
    names = choose_names(candidates, given, taken)
    return [each.model_copy(update={"name": names[each.identity]}) for each in operations]


def _opening(operation: Operation, route: Route | None) -> tuple[str, str]:
    first_sentence = operation.description.partition(". ")[0].rstrip(".")
    return route.path if route else operation.identity, first_sentence
