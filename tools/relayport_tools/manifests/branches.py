"""A JSON Schema flattened into branches: one for each way through its `anyOf` and `oneOf`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

Schema = Mapping[str, Any] | bool

MAX_BRANCHES = 1000
# "number" stands for the numbers that are not whole, so that no two kinds overlap.
KINDS = ("object", "array", "string", "integer", "number", "boolean", "null")
_RULES_WITHOUT_SUBSCHEMAS = (
    *("type", "enum", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "pattern", "format", "required"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)


class Undecidable(Exception):
    """The schema is too tangled to reason about, or refers to something outside itself."""


@dataclass(frozen=True)
class Branch:
    """Schemas that all apply to one value."""

    parts: tuple[Mapping[str, Any], ...]
    root: Schema

    def all(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def names(self, keyword: str) -> list[str]:
        """The names under `properties` or `required`, in order."""
        return list(dict.fromkeys(name for names in self.all(keyword) for name in names))

    def property(self, name: str) -> list[Schema]:
        return [properties[name] for properties in self.all("properties") if name in properties]

    def kinds(self) -> list[str]:
        kinds = list(KINDS)
        for declared in self.all("type"):
            allowed = {declared} if isinstance(declared, str) else set(declared)
            if "number" in allowed:
                allowed.add("integer")
            kinds = [kind for kind in kinds if kind in allowed]
        return kinds

    def values(self) -> list[Any] | None:
        """Every value allowed, if the branch lists them."""
        listed = [[value] for value in self.all("const")] or self.all("enum")
        return [value for value in listed[0] if self.accepts(value)] if listed else None

    def accepts(self, value: Any) -> bool:
        """Check the rules on the value itself, ignoring those on its fields or items."""
        for part in self.parts:
            rules = {key: part[key] for key in _RULES_WITHOUT_SUBSCHEMAS if key in part}
            draft4 = bool in {type(rules.get(f"exclusive{end}")) for end in ("Minimum", "Maximum")}
            validator = (
                jsonschema_rs.Draft4Validator if draft4 else jsonschema_rs.Draft202012Validator
            )
            if not validator(rules, validate_formats=True).is_valid(value):
                return False
        return True


def branches(schemas: Sequence[Schema], root: Schema) -> list[Branch]:
    """The branches of a value that must satisfy all of `schemas`."""
    return [Branch(parts, root) for parts in _combine(schemas, root, ())]


def _combine(schemas: Sequence[Schema], root: Schema, trail: tuple[int, ...]) -> list[tuple]:
    ways: list[tuple] = [()]
    for schema in schemas:
        ways = _cross(ways, _expand(schema, root, trail))
    return ways


def _expand(schema: Schema, root: Schema, trail: tuple[int, ...]) -> list[tuple]:
    if isinstance(schema, bool):
        return [()] if schema else []
    if id(schema) in trail:
        return [()]
    trail = (*trail, id(schema))
    joined = list(schema.get("allOf", ()))
    if "$ref" in schema:
        joined.append(resolve(schema["$ref"], root))
    ways = _cross([(schema,)], _combine(joined, root, trail))
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            options = [way for option in schema[keyword] for way in _expand(option, root, trail)]
            ways = _cross(ways, options)
    return ways


def _cross(left: list[tuple], right: list[tuple]) -> list[tuple]:
    if len(left) * len(right) > MAX_BRANCHES:
        raise Undecidable
    ways = [first + second for first in left for second in right]
    if any(len(way) > MAX_BRANCHES for way in ways):
        raise Undecidable
    return ways


def resolve(reference: str, root: Schema) -> Any:
    """What a local `$ref` points at: a JSON pointer or an `$anchor`."""
    address, _, fragment = unquote(reference).partition("#")
    if address:
        raise Undecidable
    try:
        if fragment and not fragment.startswith("/"):
            return next(node for node in objects_in(root) if node.get("$anchor") == fragment)
        target: Any = root
        for step in fragment.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target[int(key) if isinstance(target, list) else key]
    except (LookupError, StopIteration, TypeError, ValueError) as error:
        raise Undecidable from error
    return target


def objects_in(value: Any) -> Iterator[Mapping[str, Any]]:
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, Mapping):
            yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def with_targets(value: Any, root: Schema) -> tuple[Any, dict[str, Any]]:
    """Part of a schema together with its `$ref` targets, so that equal results mean equal rules."""
    targets: dict[str, Any] = {}
    pending = [value]
    while pending:
        for node in objects_in(pending.pop()):
            reference = node.get("$ref")
            if isinstance(reference, str) and reference not in targets:
                targets[reference] = resolve(reference, root)
                pending.append(targets[reference])
    return value, targets


def undeclared(branch: Branch, name: str | None = None) -> list[Schema]:
    """The schemas for `name`, or for any name, in the parts that do not declare it."""
    rest = [
        part["additionalProperties"]
        for part in branch.parts
        if "additionalProperties" in part and name not in part.get("properties", ())
    ]
    return rest if name else rest + branch.all("unevaluatedProperties")


def choices(branch: Branch) -> dict[int, list[Schema]]:
    return {id(options): options for options in branch.all("oneOf")}


def overlapping(options: list[Schema], root: Schema) -> Iterator[tuple[int, int]]:
    """The pairs of options that one value might both match."""
    ways = [branches([option], root) for option in options]
    for first, second in combinations(range(len(options)), 2):
        if any(_may_overlap(one, other) for one, other in product(ways[first], ways[second])):
            yield first, second


def _may_overlap(first: Branch, second: Branch, *, look_inside: bool = True) -> bool:
    for one, other in ((first, second), (second, first)):
        if (values := one.values()) is not None:
            return any(map(other.accepts, values))
    shared = set(first.kinds()) & set(second.kinds())
    if shared != {"object"} or not look_inside:
        return bool(shared)
    return all(
        any(
            _may_overlap(one, other, look_inside=False)
            for one in branches(first.property(name) + undeclared(first, name), first.root)
            for other in branches(second.property(name) + undeclared(second, name), second.root)
        )
        for name in first.names("required") + second.names("required")
    )
