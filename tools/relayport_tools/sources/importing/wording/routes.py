"""What an operation's method and path say that it does."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, groupby

from relayport_tools.sources.importing.wording import verbs
from relayport_tools.sources.importing.wording.identifiers import PLACEHOLDERS, subject, tag_subject
from relayport_tools.sources.operations import HttpBinding, Operation
from relayport_tools.sources.reading.naming import folded, singular, words

_SEARCHES = (["search"], ["lookup"], ["find"])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    segments: list[list[str]]  # the words of each, without placeholders
    # The methods of this path, and of its records: `/notes` and `/notes/{id}`.
    methods: frozenset[str]
    record_methods: frozenset[str]

    @property
    def nouns(self) -> list[str]:
        return [word for word, _repeats in groupby(chain(*self.segments))]

    @property
    def on_one(self) -> bool:
        return self.path.rstrip("/").endswith("}")

    @property
    def keeps_records(self) -> bool:
        """Whether the path is a collection of records.

        If so, its last segment is a noun, even if that is `search` or `filter`.
        """
        return bool(
            self.record_methods or self.methods & {"PUT", "PATCH", "DELETE"} - {self.method}
        )


def routes_of(operations: Iterable[Operation]) -> Mapping[str, Route]:
    """The route of each HTTP operation, by identity. GraphQL and MCP operations have none."""
    bound = [(each, each.binding) for each in operations if isinstance(each.binding, HttpBinding)]
    methods: dict[str, set[str]] = defaultdict(set)
    for _operation, binding in bound:
        methods[_shape(binding.path)].add(binding.method)
    return {
        operation.identity: Route(
            binding.method,
            binding.path,
            _segments(binding.path, operation.tags),
            frozenset(methods[_shape(binding.path)]),
            frozenset(methods[_shape(binding.path) + "/{}"]),
        )
        for operation, binding in bound
    }


def _shape(path: str) -> str:
    return PLACEHOLDERS.sub("{}", path).removesuffix(".json").rstrip("/")


def _segments(path: str, tags: Iterable[str]) -> list[list[str]]:
    # The tag `DownloadClient` shows how to split `/downloadclient` into words.
    spellings = {
        folded("".join(tag[:end])): tag[:end]
        for tag in map(tag_subject, tags)
        for end in range(2, len(tag) + 1)
    }
    parts = map(subject, re.split("[/:]", PLACEHOLDERS.sub("", path)))
    return [spellings.get("".join(part), part) for part in parts if part]


def route_action(operation: Operation, route: Route) -> list[str]:
    said = verbs.opening(operation.title) if len(route.methods) == 1 else ""
    command = _command(route)
    # `POST /parcels/{id}/price` ends in a noun, if its summary is "Get a price".
    if command and (said not in verbs.LOOKING_UP or verbs.leading(command) in verbs.ALL):
        return command
    verb = {
        "GET": "list" if operation.paging else "get",
        "HEAD": "check",
        "POST": "update" if route.on_one else "create",
        "PUT": "update",
    }.get(route.method, route.method.lower())
    if verb == "create" and route.methods >= {"PUT", "PATCH"} and not route.record_methods:
        verb = "update"  # WordPress takes all three for `/users/me`.
    if route.method in ("POST", "PUT"):
        verb = _corrected(verb, operation, route)
    nouns = route.nouns
    if nouns[1:] and (nouns[-1] == verb or {verb, nouns[-1]} <= verbs.DELETING):
        nouns = nouns[:-1]  # GET /orders/list
    one = route.on_one or verb == "create"
    return [
        verb,
        *map(singular, nouns[:-1]),
        *(singular(noun) if one else noun for noun in nouns[-1:]),
    ]


def _command(route: Route) -> list[str]:
    """The action of a path that ends in a verb, such as `POST /orders/{id}/cancel`."""
    if route.method not in ("POST", "PUT", "PATCH") or not route.segments:
        return []
    last, before = route.segments[-1], route.segments[-2] if route.segments[1:] else []
    action = verbs.verb_first(last)
    verb = verbs.leading(action)
    is_collection = route.keeps_records or "GET" in route.methods
    if verb in verbs.LOOKING_UP:
        # `/price-list` is a noun, and `/product-search` is not.
        is_noun = verb in ("list", "filter") and (
            verbs.leading(last) != verb or not before + last[1:]
        )
        if route.method != "POST" or route.keeps_records or is_noun:
            return []
        if verb not in verbs.READING:
            before = [singular(noun) for noun in before]
        return [verb, *before, *action[1:]] if action[1:2] == ["by"] else [*action, *before]
    if verb in verbs.CHANGING:
        is_command = not (route.record_methods and "GET" in route.methods)
    elif is_collection or route.on_one or route.method != "POST":
        is_command = not is_collection and not route.on_one and bool(before) and verb in verbs.ALL
    elif before in _SEARCHES and verb not in verbs.ALL:
        return [*before, *last]
    else:
        is_command = bool(before) and (verb in verbs.ALL or last[-1] == singular(last[-1]))
    nouns = [noun for noun in map(singular, before) if noun not in action[1:]]
    return [*action, *nouns] if is_command else []


def _corrected(verb: str, operation: Operation, route: Route) -> str:
    """Some APIs create by PUT, and look up or delete by POST. Their summaries say so."""
    said = verbs.opening(operation.title)
    if len(route.methods) > 1 and said not in verbs.CHANGING:
        return verb  # It may be the summary of another method.
    if said in ("create", "add") and not route.on_one:
        return "create"
    if verb == "create" and said in {"update", "delete", *verbs.LOOKING_UP}:
        return said
    return said if said in verbs.LOOKING_UP and route.method == "POST" else verb


def route_words(route: Route) -> list[str]:
    """A last resort for a name: the method, the path and its last placeholder."""
    keys = [word for key in PLACEHOLDERS.findall(route.path)[-1:] for word in words(key)]
    return [route.method.lower(), *route.nouns, *(["by", *keys] if keys else [])]
