"""Which record a write has made or changed, by the id that the source's other tools take."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jmespath

from relayport_tenants.base.encoding import map_numbers
from relayport_tools.sources.operations import HttpBinding, Operation, Parameter
from relayport_tools.sources.reading.naming import folded, singular, words
from relayport_tools.sources.reading.parsing import as_dict

_WRAPPERS = ("data", "result", "record", "item", "metadata")
_ID_NAMES = ("pk", "sid", "uuid", "uid", "guid", "gid")
# The last words of arguments that name one record, the likeliest first.
_IDENTIFYING = ("id", "iid", "number", "key", "slug", "sku", "code", "handle", "uuid", "name")
_ON_ONE_RECORD = {"get", "fetch", "read", "retrieve", "show", "update", "edit", "delete", "remove"}
_VERBS = _ON_ONE_RECORD | {"create", "add", "new", "insert", "upsert", "save", "write", "open"}
_VERBS |= {"close", "reopen", "cancel", "archive", "publish"}
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}(:\w+)?")  # a whole segment, perhaps with `:cancel`
# Matched against the noun and the name joined together. Record ids are logged, so a secret must
# never be chosen as one.
_SECRET = re.compile("(token|secret|password|keykey|apikey)$")


def with_id_fields(operations: Sequence[Operation]) -> list[Operation]:
    """Tell each write which field of its record the other operations take."""
    siblings = _Siblings(operations)
    return [
        each.model_copy(update={"id_field": _id_field(each, siblings.id_names(each))})
        if each.access == "write"
        else each
        for each in operations
    ]


class _Siblings:
    """The parameter names by which operations identify a record, by collection path and by noun."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        self.taken: dict[Any, list[str]] = defaultdict(list)
        self.reads: dict[tuple[str, ...], Operation] = {}
        for operation in operations:
            if isinstance(operation.binding, HttpBinding):
                self._add_path(operation, operation.binding)
            else:
                self._add_arguments(operation)

    def _add_path(self, operation: Operation, binding: HttpBinding) -> None:
        shape, names = _shape(binding.path)
        if binding.method == "GET":
            self.reads[shape] = operation
        for index, name in names.items():
            # Two placeholders in a row, such as `{owner}/{repo}`, have no single id.
            if index and index - 1 not in names and index + 1 not in names:
                is_last = index == len(shape) - 1
                self.taken[shape[:index], is_last].append(name)
                if is_last:
                    self.taken[shape[index - 1]].append(name)

    def _add_arguments(self, operation: Operation) -> None:
        verbs = _VERBS.intersection(words(operation.operation_id))
        is_lookup = operation.access == "read" and not verbs
        if operation.paging or not (is_lookup or verbs & _ON_ONE_RECORD):
            return
        noun = _noun(operation)
        names = [
            each.name
            for each in operation.binding.parameters
            if (parts := words(each.name))
            and parts[-1] in _IDENTIFYING
            and "".join(parts[:-1]) in noun
        ]
        needed = {each.name for each in operation.binding.parameters if each.required}
        names = [name for name in names if name in needed] or names
        self.taken[noun] += sorted(names, key=lambda name: _IDENTIFYING.index(words(name)[-1]))[:1]

    def id_names(self, operation: Operation) -> list[str]:
        binding = operation.binding
        if not isinstance(binding, HttpBinding):
            return self.taken[_noun(operation)]
        shape, names = _shape(binding.path)
        if shape[1:] and shape[-1] in ("create", "add", "new"):
            shape = shape[:-1]
        last = len(shape) - 1
        if last in names:
            # A POST may end in a mere value: `/nodes/{id}/rename/{name}`.
            is_record = binding.method != "POST" or shape in self.reads
            return [names[last]] if is_record and last - 1 not in names else []
        if found := self.taken[shape, True] or self.taken[shape, False]:
            return found
        # An action such as `/orders/{number}/cancel`, which answers with the record that it is on.
        parent = self.reads.get(shape[:-1])
        is_plural = singular(shape[-1]) != shape[-1]
        is_action = last - 1 in names and last - 2 not in names and not is_plural
        if is_action and parent and _declared(parent) == _declared(operation):
            return [names[last - 1]]
        # Made under its parent, and found at the top: `/projects/{id}/issues`, `/issues/{key}`.
        return self.taken[shape[-1]] if is_plural else []


def _shape(path: str) -> tuple[tuple[str, ...], dict[int, str]]:
    """A path's segments with placeholders made alike, and those placeholders by their place."""
    segments = path.partition("?")[0].removesuffix(".json").strip("/").split("/")
    matches = map(_PLACEHOLDER.fullmatch, segments)
    names = {index: match[1] for index, match in enumerate(matches) if match}
    return tuple("{}" if i in names else each for i, each in enumerate(segments)), names


def _noun(operation: Operation) -> str:
    """What an operation is about, in one word."""
    if isinstance(operation.binding, HttpBinding):
        shape = _shape(operation.binding.path)[0]
        nouns = (each for each in shape[::-1] if "{" not in each and each not in _VERBS)
        return singular(folded(next(nouns, "")))
    name = words(operation.operation_id)
    name = name[: name.index("by")] if "by" in name else name
    return "".join(singular(word) for word in name if word not in _VERBS)


def _declared(operation: Operation) -> list[str]:
    return list(as_dict(as_dict(operation.output_schema).get("properties")))


def _id_field(operation: Operation, names: list[str]) -> str:
    declared, noun = {folded(name): name for name in _declared(operation)}, _noun(operation)
    names = [name for name in names if not _SECRET.search(noun + folded(name))]
    # Where some tool takes the plain id, that will do.
    names.sort(key=lambda name: "id" not in words(name))
    for name in names:
        spellings = _spellings(name, noun)
        if field := next((declared[each] for each in spellings if each in declared), None):
            return field
        # The record may be wrapped, or not described at all.
        is_hidden = "id" not in declared and not declared.keys() & _ID_NAMES
        if spellings and is_hidden:
            return name
        if "id" in words(name):
            break
    return ""


def _spellings(name: str, noun: str) -> list[str]:
    """What a record may call the value of a parameter: `issue_number` is its `number`."""
    parts = words(name)
    if "or" in parts and "id" in parts:  # `issueIdOrKey`
        return ["id"]
    if folded(name) == noun:  # `/orders/{order}` says nothing
        return []
    return [folded(name), *parts[-1:], noun + folded(name)]


def written_id(
    operation: Operation, content: Any, given: Mapping[Parameter, Any], created: str = ""
) -> str | None:
    """`given` are the values that the caller sent. `created` is the id that a 201 names."""
    if operation.record_id and (found := _chosen_id(operation.record_id, content)):
        return found
    noun = _noun(operation)
    path = operation.binding.path if isinstance(operation.binding, HttpBinding) else ""
    spellings = _spellings(operation.id_field, noun) if operation.id_field else []
    for record, _kind in _records(content, noun) if spellings else ():
        if found := _id_among(record, spellings):
            return found
    sent = {each.name: value for each, value in given.items()}
    if "id" not in spellings and set(spellings).intersection(_IDENTIFYING):
        # The reply leaves it out, but a SKU or a slug is often the caller's own choice.
        own = {name: sent[name] for name in sent if path or name == operation.id_field}
        if found := created or _id_among(own, spellings):
            return found
    if found := record_id(content, noun if path else "") or created:
        return found
    in_path = sorted(
        (each.name for each in given if each.location == "path"),
        key=lambda name: -path.find(f"{{{name}}}"),
    )
    return _id_among(sent, map(folded, in_path if path else ("id", operation.id_field)))


def _chosen_id(expression: str, content: Any) -> str | None:
    # The write has happened, so an expression that does not fit its reply must not fail it.
    with suppress(ValueError, TypeError):
        plain = map_numbers(content, lambda each: each if type(each) is int else str(each))
        return _id_among({"id": jmespath.search(expression, plain)}, ["id"])
    return None


def record_id(value: Any, noun: str = "") -> str | None:
    """The id of a record, or of the one record that a reply wraps. `noun` is what it is."""
    for key, inner in as_dict(value).items():
        # The wrapper of a list may have an id of its own, so the record comes first.
        is_only = singular(folded(key)) == noun and isinstance(inner, list) and len(inner) == 1
        if is_only and (found := _id_among(as_dict(inner[0]), [f"{noun}id"])):
            return found
    for record, kind in _records(value, noun):
        if found := _id_among(record, ("id", f"{kind}id", f"{noun}id", *_ID_NAMES)):
            return found
    return None


def _records(value: Any, noun: str) -> Iterator[tuple[dict[str, Any], str]]:
    """The reply and each record that it wraps, with the name of its kind."""
    fields = as_dict(value[0] if isinstance(value, list) and len(value) == 1 else value)
    yield fields, noun
    for key, inner in fields.items():
        kind = singular(folded(key))
        # Any other nested record is only one that this record refers to.
        if not noun or len(fields) == 1 or kind in (noun, *_WRAPPERS):
            yield as_dict(inner[0] if isinstance(inner, list) and len(inner) == 1 else inner), kind


def _id_among(record: Mapping[str, Any], names: Iterable[str]) -> str | None:
    values = {folded(key): value for key, value in record.items() if type(value) in (str, int)}
    return next((str(values[name]) for name in names if values.get(name, "") != ""), None)
