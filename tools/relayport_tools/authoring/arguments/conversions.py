"""Coerces arguments to their declared types, where AI clients commonly get the type wrong."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

from relayport_tenants.base.encoding import decode, parse_fraction
from relayport_tools.authoring.arguments.decimals import Path
from relayport_tools.authoring.arguments.json_input import is_too_deep
from relayport_tools.authoring.branches import branches_of
from relayport_tools.authoring.schemas import FORMAT_KEYWORD, Schema
from relayport_tools.contract import MAX_NESTING

# An empty email address or URL is how such a field is cleared, so those two are not here.
NEVER_EMPTY_FORMATS = frozenset(("date", "date-time", "time", "duration", "uuid", "ipv4", "ipv6"))

# "007" is left alone: its zeros might matter.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,37})(\.[0-9]{1,18})?")
_LARGEST_EXACT_FLOAT = 2**53
_JSON_START = re.compile(r"\s*[\[{]")


class UnreadableJson(Exception):
    """A string was sent where an object or a list is required, and is not usable JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path


class Shape:
    """The types and formats that a schema allows for one value.

    The shapes of its fields and items are worked out when first needed, and cached.
    """

    def __init__(self, *schemas: Any) -> None:
        """The value may fit any of `schemas`."""
        self._schemas = schemas
        self._parts: dict[tuple[int, ...], Shape] = {}

    @cached_property
    def _branches(self) -> list[Schema]:
        return [branch for schema in self._schemas for branch in branches_of(schema)]

    @cached_property
    def types(self) -> set[str]:
        return {branch["type"] for branch in self._branches}

    @cached_property
    def formats(self) -> set[str | None]:
        """The formats of its non-null branches. None stands for a branch that has no format."""
        return {_format(branch) for branch in self._branches if branch["type"] != "null"}

    @cached_property
    def _takes_blank(self) -> bool:
        return any(each["type"] == "string" and _is_free_text(each) for each in self._branches)

    def parts(self, value: dict[str, Any] | list[Any]) -> Iterator[tuple[Any, Any, "Shape"]]:
        """Yield (name or index, value, shape) for each field or item of `value`."""
        if isinstance(value, dict):
            objects = self._objects(value)
            for name, item in value.items():
                yield name, item, self._part(_of_field(objects, name))
            return
        lists = [branch for branch in self._branches if branch["type"] == "array"]
        rest = self._part([branch.get("items") for branch in lists])
        placed = max((len(branch.get("prefixItems", ())) for branch in lists), default=0)
        for index, item in enumerate(value):
            yield index, item, self._part(_of_item(lists, index)) if index < placed else rest

    def _part(self, schemas: list[Any]) -> "Shape":
        if not any(schemas):
            return _ANYTHING
        key = tuple(map(id, schemas))
        if key not in self._parts:
            self._parts[key] = Shape(*schemas)
        return self._parts[key]

    def _objects(self, value: dict[str, Any]) -> list[Schema]:
        objects = [branch for branch in self._branches if branch["type"] == "object"]
        if len(objects) > 1:
            return [
                branch for branch in objects if _matches_discriminators(value, branch)
            ] or objects
        return objects

    def unpacked(self, value: Any, depth: int = 0) -> Any:
        """Parse each object or list that was sent as a JSON string. Real strings are left alone."""
        if isinstance(value, str) and self._is_json_text(value):
            with suppress(ValueError):
                parsed = decode(value)
                wanted = "object" if isinstance(parsed, dict) else "array"
                if wanted in self.types and not is_too_deep(parsed, MAX_NESTING - depth):
                    value = parsed
        if self is _ANYTHING or not isinstance(value, dict | list):
            return value
        parts = {key: shape.unpacked(item, depth + 1) for key, item, shape in self.parts(value)}
        return parts if isinstance(value, dict) else list(parts.values())

    def _is_json_text(self, text: str) -> bool:
        if "string" in self.types or self.types.isdisjoint(("object", "array")):
            return False
        return bool(_JSON_START.match(text))

    def converted(self, value: Any, floats_only: bool = False, path: Path = ()) -> Any:
        """Coerce a value that has been through `unpacked`.

        "20" becomes 20 where a number is required, and 20 becomes "20" where a string is. An
        optional field is dropped if it is null or "" and its schema does not allow that.

        With `floats_only`, text that a float would round stays text. Raises `UnreadableJson`.
        """
        if self is _ANYTHING:
            return value
        if isinstance(value, dict | list):
            parts = {
                key: shape.converted(item, floats_only, (*path, key))
                for key, item, shape in self.parts(value)
                if not (shape.is_left_out(item) and self._is_optional(key, value))
            }
            return parts if isinstance(value, dict) else list(parts.values())
        if isinstance(value, str) and self._is_json_text(value):
            raise UnreadableJson(path)
        if type(value) is int and any(self.formats):
            # As text, a number would be taken for a timestamp where a date is wanted.
            return value
        scalar = _converted_scalar(value, self.types)
        return value if floats_only and isinstance(scalar, Decimal) else scalar

    def is_left_out(self, value: Any) -> bool:
        return "null" not in self.types if value is None else value == "" and not self._takes_blank

    def _is_optional(self, name: str | int, holder: Any) -> bool:
        objects = self._objects(holder) if isinstance(holder, dict) else []
        return any(
            name in branch.get("properties", ()) and name not in branch.get("required", ())
            for branch in objects
        )

    def formatted(self, value: Any, path: Path = ()) -> Iterator[tuple[Path, Any, set[Any]]]:
        """Yield (path, value, allowed formats) for each value that must have a format."""
        if isinstance(value, dict | list):
            for key, item, shape in self.parts(value) if self is not _ANYTHING else ():
                if not (shape.is_left_out(item) and self._is_optional(key, value)):
                    yield from shape.formatted(item, (*path, key))
        elif value is not None and self.formats and None not in self.formats:
            yield path, value, self.formats


_ANYTHING = Shape({})


def holds_json_text(value: Any) -> bool:
    """Whether any string looks like JSON.

    This quick check saves most calls a walk of the schema.
    """
    if isinstance(value, str):
        return bool(_JSON_START.match(value))
    return any(map(holds_json_text, _inside(value)))


def holds_blank(value: Any) -> bool:
    return value == "" or any(map(holds_blank, _inside(value)))


def _inside(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _format(branch: Schema) -> str | None:
    return branch.get(FORMAT_KEYWORD, branch.get("format")) if branch["type"] == "string" else None


def _is_free_text(branch: Schema) -> bool:
    if "enum" in branch:
        return "" in branch["enum"]
    if FORMAT_KEYWORD in branch or _format(branch) in NEVER_EMPTY_FORMATS:
        return False
    if _format(branch) not in (None, "password") and branch.get("minLength"):
        return False
    try:
        return bool(re.search(branch.get("pattern", ""), ""))
    except re.error:  # Python lacks some of JSON Schema's patterns. The validator will judge.
        return True


def _matches_discriminators(value: dict[str, Any], branch: Schema) -> bool:
    """Whether `value` can be this member of a union, judging by its single-valued fields."""
    for name, field in branch.get("properties", {}).items():
        if isinstance(value.get(name), str) and isinstance(field, dict):
            tags = [field["const"]] if "const" in field else field.get("enum", ())
            if len(tags) == 1 and isinstance(tags[0], str) and value[name] not in (*tags, ""):
                return False
    return True


def _of_field(objects: list[Schema], name: str) -> list[Any]:
    declared = [each["properties"][name] for each in objects if name in each.get("properties", ())]
    return declared or [
        schema
        for each in objects
        for schema in each.get("patternProperties", {}).values()
        or [each.get("additionalProperties")]
    ]


def _of_item(lists: list[Schema], index: int) -> list[Any]:
    return [
        first[index] if index < len(first := each.get("prefixItems", ())) else each.get("items")
        for each in lists
    ]


def _converted_scalar(value: Any, types: set[str]) -> Any:
    if isinstance(value, str) and "string" not in types:
        if "boolean" in types and value in ("true", "false"):
            return value == "true"
        if types & {"integer", "number"} and _PLAIN_NUMBER.fullmatch(value):
            exact = Decimal(value)
            if exact == int(exact):
                return int(exact)
            if "number" in types:
                return parse_fraction(value)
    elif type(value) is float and "integer" in types:
        if value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
            return int(value)
    elif type(value) is Decimal and "integer" in types:
        if value == value.to_integral_value():
            return int(value)
    elif type(value) is int and "string" in types and not types & {"integer", "number"}:
        return str(value)
    return value
