"""Keeps a stored tool the same tool when only the spelling of its operation has changed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from relayport_tools.sources.calling.idempotency_fields import key_fields
from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.models import Source, SourceTool
from relayport_tools.sources.operations import (
    Document,
    DocumentError,
    HttpBinding,
    Operation,
    Parameter,
)
from relayport_tools.sources.reading.naming import MAX_ARGUMENT

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# The fields that describe an operation but do not affect how it is called.
_WORDING = (
    "title",
    "description",
    "deprecated",
    "tags",
    "output_schema",
    "id_field",
    "looks_like_read",
)


def _route(identity: str) -> str:
    return _PLACEHOLDER.sub("{}", identity)


class Identities:
    """`GET /pets/{id}` and `GET /pets/{petId}` are one operation, unless a document has both."""

    def __init__(self, document: Document, stored: Sequence[SourceTool]) -> None:
        self._listed = {each.identity for each in document.operations}
        self._listed |= {each.operation for each in document.skipped}
        self._by_route = defaultdict(list)
        for identity in self._listed:
            self._by_route[_route(identity)].append(identity)
        self._live = defaultdict(set)
        for tool in stored:
            if tool.status != SourceTool.Status.SUPERSEDED:
                self._live[_route(tool.identity)].add(tool.identity)

    def current(self, identity: str) -> str:
        """A stored identity, as the new document spells it."""
        same, tools = self._by_route[_route(identity)], self._live[_route(identity)]
        return same[0] if len(same) == 1 and len(tools) <= 1 else identity


def with_arguments_of(old: Operation, new: Operation) -> Operation:
    """`new`, with the argument names under which the callers of `old` know its parameters."""
    if key_fields(old) and not old.hides_key_fields:
        new = new.model_copy(update={"hides_key_fields": False})
    known = {_place(old, each): each.argument for each in old.binding.parameters if each.argument}
    arguments = {each.argument: _place(new, each) for each in new.binding.parameters}
    arguments.pop("", None)
    properties = new.input_schema["properties"]
    ours = properties.keys() - arguments.keys()  # such as `cursor` and `limit`
    names = {
        argument: known[place]
        for argument, place in arguments.items()
        if place in known and known[place] not in ours
    }
    if all(argument == name for argument, name in names.items()):
        return new
    used = {*names.values(), *ours}
    for argument in (each for each in arguments if each not in names):
        name = argument
        while name in used:
            name = f"new_{name}"[:MAX_ARGUMENT]
        names[argument] = name
        used.add(name)

    schema = new.input_schema | {
        "properties": {names.get(name, name): each for name, each in properties.items()}
    }
    if "required" in schema:
        schema["required"] = [names.get(name, name) for name in schema["required"]]
    parameters = tuple(
        each.model_copy(update={"argument": names.get(each.argument, "")})
        for each in new.binding.parameters
    )
    binding = new.binding.model_copy(update={"parameters": parameters})
    return new.model_copy(update={"input_schema": schema, "binding": binding})


def _place(operation: Operation, parameter: Parameter) -> tuple[str, str | int]:
    """Where a parameter goes in the request.

    A path placeholder's name never reaches the upstream, so it is identified by its position.
    """
    if isinstance(operation.binding, HttpBinding) and parameter.location == "path":
        placeholders = _PLACEHOLDER.findall(operation.binding.path)
        if parameter.name in placeholders:
            return "path", placeholders.index(parameter.name)
    return parameter.location, parameter.name


class LastImport:
    """Tells a change in the document from a change in how Relayport reads documents.

    A tool may have been stored by another release. Only the upstream's changes can break it.
    """

    def __init__(self, source: Source, content: bytes, document: Document) -> None:
        self._source, self._content, self._document = source, content, document

    @cached_property
    def _is_same(self) -> bool:
        return self._source.document == self._content

    @cached_property
    def _operations(self) -> dict[str, Operation] | None:
        """The operations of the stored document, as this release reads it."""
        try:
            document = self._document if self._is_same else read_document(self._source.document)
        except DocumentError:
            return None
        return {_route(each.identity): each for each in document.operations}

    def is_unchanged(self, operation: Operation) -> bool:
        if self._is_same:
            return True
        earlier = (self._operations or {}).get(_route(operation.identity))
        return earlier is not None and _call_signature(earlier) == _call_signature(operation)

    def is_new(self, operation: Operation) -> bool:
        if self._source.pk is None or self._is_same or self._operations is None:
            return False
        return _route(operation.identity) not in self._operations

    def is_only_unsupported(self, identity: str) -> bool:
        """Whether a tool's operation is still in the document, though it makes no tool today."""
        if self._is_same:
            return True
        is_there = any(each.operation == identity for each in self._document.skipped) or any(
            each.identity.startswith(f"{identity}.") for each in self._document.operations
        )
        return is_there and _route(identity) not in (self._operations or {})


def _call_signature(operation: Operation) -> tuple:
    return operation.access, operation.input_schema, operation.paging, operation.binding


def reworded(stored: Operation, new: Operation) -> Operation:
    """`stored` with the title and descriptions of `new`, if both return the same kind of result."""
    if bool(stored.paging) != bool(new.paging) or stored.binding.kind == "graphql":
        return stored
    return stored.model_copy(update={field: getattr(new, field) for field in _WORDING})
