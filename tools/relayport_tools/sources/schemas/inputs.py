"""A tool's input schema: self-contained, and small enough for an AI to read.

Schemas are written out level by level until the space is used up. What does not fit keeps its
type and accepts any content, so shortening never refuses a call that the upstream would take.
"""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.operations import Parameter, Schema, Unusable
from relayport_tools.sources.reading.naming import name_arguments, prose
from relayport_tools.sources.schemas.constraints import constraints
from relayport_tools.sources.schemas.references import References, allows_null, is_secret

MAX_CHARACTERS = 12_000  # exceeded only if the bare list of arguments needs more
MAX_DEPTH = 6
MAX_ARGUMENTS = 1000
DEFAULT_LIMIT, MAX_LIMIT = 20, 100
_ANY = ["string", "number", "boolean", "object", "array", "null"]


@dataclass(frozen=True)
class Input:
    """A parameter with its flat schema, as the document has it."""

    parameter: Parameter
    schema: Schema
    description: str = ""


def describe_inputs(
    inputs: Sequence[Input], references: References, *, paged: bool, open_ended: bool = False
) -> tuple[list[Parameter], Schema]:
    """The parameters with their argument names, and the schema of those arguments."""
    if len(inputs) > MAX_ARGUMENTS:
        raise Unusable(_("It has more than %(limit)d arguments.") % {"limit": MAX_ARGUMENTS})
    paging = _paging_arguments() if paged else {}
    parameters = name_arguments((each.parameter for each in inputs), reserved=paging)
    writer = _Writer(references, MAX_CHARACTERS - _size(paging))
    properties = {}
    for each, parameter in zip(inputs, parameters, strict=True):
        description = each.description or each.schema.get("description") or each.schema.get("title")
        if not description and parameter.argument != parameter.name:
            description = parameter.name
        properties[parameter.argument] = writer.argument(parameter, each.schema, description)
    writer.finish()
    schema: Schema = {"type": "object", "properties": properties | paging}
    if required := [each.argument for each in parameters if each.required]:
        schema["required"] = required
    return parameters, schema | {"additionalProperties": open_ended}


def _paging_arguments() -> Schema:
    return {
        "cursor": {
            "type": "string",
            "description": "The next_cursor of the page before. Keep the other arguments the same.",
        },
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
    }


@dataclass(frozen=True)
class _Outline:
    """A schema of which only the top is written so far."""

    written: Schema
    source: Schema
    ancestors: tuple[int, ...]
    description: Any


class _Writer:
    def __init__(self, references: References, space: int) -> None:
        self.references = references
        self.space = space - 100  # for the root's own keywords
        self.arguments: list[_Outline] = []

    def argument(self, parameter: Parameter, source: Schema, description: Any) -> Schema:
        outlines: list[_Outline] = []
        written = self._outline(source, (), description, outlines)
        self.arguments += outlines
        self.space -= _size({parameter.argument: written})
        self.space -= (len(parameter.argument) + 3) * parameter.required
        return written

    def finish(self) -> None:
        """Fill the remaining space in order of usefulness.

        Argument descriptions come first, then nested fields, then the nested fields' descriptions.
        """
        described = [outline for outline in self.arguments if outline.description]
        share = self.space * 2 // 3 // max(len(described), 1)
        for outline in described:
            self._describe(outline, min(max(share, 60), 400))
        waiting, nested = deque(self.arguments), []
        while waiting and self.space > 0:
            children = self._expand(waiting.popleft())
            waiting += children
            nested += children
        for outline in nested:
            self._describe(outline, 160)

    def _outline(
        self, source: Schema, ancestors: tuple[int, ...], description: Any, found: list[_Outline]
    ) -> Schema:
        types = self.references.types(source)
        written: Schema = {"type": list(_ANY)} | constraints(source, types)
        if types:
            allowed = [*types, "null"] if allows_null(source) else types
            written["type"] = allowed if len(allowed) > 1 else allowed[0]
            if "null" in allowed and "enum" in written:
                written["enum"].append(None)
        found.append(_Outline(written, source, ancestors, description))
        if "array" in written["type"]:
            # Some clients refuse an array that does not say what it holds.
            written["items"] = {}
            is_plain = "items" in source and "prefixItems" not in source
            if is_plain and len(ancestors) < MAX_DEPTH and id(source) not in ancestors:
                items = self.references.flat(source["items"])
                written["items"] = self._outline(items, (*ancestors, id(source)), None, found)
        # Until its fields are written out, the whole of it is kept out of the audit log.
        has_more = "object" in written["type"] or not written.get("items")
        if has_more and self.references.holds_secret(source):
            written["x-sensitive"] = True
        return written

    def _expand(self, outline: _Outline) -> list[_Outline]:
        """Write one more level of a schema if it fits, and return that level's outlines."""
        source = outline.source
        if len(outline.ancestors) >= MAX_DEPTH or id(source) in outline.ancestors:
            return []
        ancestors = (*outline.ancestors, id(source))
        found: list[_Outline] = []

        def child(node: Any) -> Schema:
            schema = self.references.flat(node)
            return self._outline(schema, ancestors, schema.get("description"), found)

        level: Schema = {}
        whole = self.references.united(source) if "properties" in source else source
        if "anyOf" in whole:
            level["anyOf"] = [child(branch) for branch in whole["anyOf"]]
            if "null" in outline.written["type"] and not any(
                "null" in branch["type"] for branch in level["anyOf"]
            ):
                level["anyOf"].append({"type": "null"})
        elif "object" in outline.written["type"]:
            fields = self.references.writable_fields(whole)
            if len(fields) * len('"":{"type":"string"}') > self.space:
                return []
            if fields:
                level["properties"] = {name: child(field) for name, (field, _) in fields.items()}
            if required := [name for name, (_, is_required) in fields.items() if is_required]:
                level["required"] = required
            others = whole.get("additionalProperties")
            if others and isinstance(others, dict) and "patternProperties" not in whole:
                level["additionalProperties"] = child(others)
        if not self._add(outline, level):
            return []
        # What these two describe is never written out.
        is_partial = "patternProperties" in whole or "prefixItems" in whole
        if not is_partial and not is_secret(source):
            outline.written.pop("x-sensitive", None)
        return found

    def _describe(self, outline: _Outline, limit: int) -> None:
        if self.space > 0 and (description := prose(outline.description, limit)):
            self._add(outline, {"description": description})

    def _add(self, outline: _Outline, keywords: Schema) -> bool:
        if not keywords or (size := _size(keywords)) > self.space:
            return False
        self.space -= size
        outline.written.update(keywords)
        return True


def _size(schema: Schema) -> int:
    return len(json.dumps(schema, separators=(",", ":"), ensure_ascii=False))
