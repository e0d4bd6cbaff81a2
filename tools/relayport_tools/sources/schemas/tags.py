"""Fills in the discriminator (tag) that names an object's subtype, or asks the caller for it."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.authoring.arguments.validation import violation
from relayport_tools.sources.operations import Operation, Schema, TaggedShape, Unusable, Variant
from relayport_tools.sources.reading.naming import folded
from relayport_tools.sources.reading.parsing import as_dict
from relayport_tools.sources.schemas.merge_patches import is_merge_patch
from relayport_tools.sources.schemas.references import References
from relayport_tools.sources.schemas.subtypes import NAME

MAX_SHAPES = 300  # objects and lists looked at in one body, level by level
# Steps into a list's items and a map's values. A field's step is its name after a dot.
_ITEMS, _VALUES = "items", "values"


class ShapeReader:
    """Finds where the bodies of one document have tags."""

    def __init__(self, references: References) -> None:
        self.references = references
        # By id() of a flat schema, which `references` keeps alive.
        self._inside: dict[int, dict[str, Schema]] = {}
        self._own: dict[int, TaggedShape] = {}

    def read(self, body: Any) -> dict[int, TaggedShape]:
        """The shapes that have a tag or lead to one, by number. The body's own is 0."""
        schemas = [self.references.flat(body)] if body else []
        numbers = {id(schema): 0 for schema in schemas}
        holders: dict[int, list[int]] = {}
        for number, schema in enumerate(schemas):
            self._look_at(schema)
            for part in self._inside[id(schema)].values():
                if id(part) not in numbers and len(schemas) < MAX_SHAPES:
                    numbers[id(part)] = len(schemas)
                    schemas.append(part)
                holders.setdefault(id(part), []).append(number)
        kept = [number for number, schema in enumerate(schemas) if self._own[id(schema)].tag]
        for number in kept:
            kept += set(holders.get(id(schemas[number]), ())).difference(kept)
        shapes = {}
        for number in sorted(kept):
            key = id(schemas[number])
            steps = {step: numbers.get(id(part)) for step, part in self._inside[key].items()}
            inside = {step: target for step, target in steps.items() if target in kept}
            shapes[number] = self._own[key].model_copy(update={"inside": inside})
        return shapes

    def _look_at(self, schema: Schema) -> None:
        if id(schema) not in self._own:
            self._inside[id(schema)], self._own[id(schema)] = {}, TaggedShape()
            with suppress(Unusable):  # Ignore a broken schema that is too deep to be published.
                self._inside[id(schema)] = self._parts(schema)
                self._own[id(schema)] = self._shape(schema)

    def _parts(self, schema: Schema) -> dict[str, Schema]:
        references = self.references
        whole = references.united(schema)
        parts = {}
        # Any union that remains is between types, such as an object or a list of objects.
        for each in (whole, *map(references.flat, whole.get("anyOf", ()))):
            if each.get("items"):
                parts[_ITEMS] = references.flat(each["items"])
        if as_dict(others := whole.get("additionalProperties")):
            parts[_VALUES] = references.flat(others)
        for name, (field, _is_required) in references.writable_fields(whole).items():
            parts[f".{name}"] = field
        return {
            step: part
            for step, part in parts.items()
            if {"object", "array"} & set(references.types(part))
        }

    def _shape(self, schema: Schema) -> TaggedShape:
        family = self.references.family(schema)
        if family is None:
            return TaggedShape()
        variants = (
            Variant(
                values=tuple(each.values),
                fields=tuple(as_dict(each.schema.get("properties"))),
                is_default=bool(family.default) and each.schema.get(NAME) == family.default,
            )
            for each in family.subtypes
        )
        return TaggedShape(tag=family.tag, variants=tuple(variants))


def with_tags(
    operation: Operation, arguments: dict[str, Any], fixed: Collection[str] = ()
) -> dict[str, Any]:
    """Raises `SchemaViolation` for a tag that is left out and that the fields do not decide."""
    filler = _Filler(operation, {folded(name.rpartition(".")[2]) for name in fixed})
    names = {}
    for each in operation.binding.parameters:
        if each.location == "body" and each.argument in arguments:
            body = filler.filled(arguments[each.argument], 0, (each.argument,))
            return arguments | {each.argument: body}
        if each.location in ("field", "variable") and each.argument:
            names[each.name] = each.argument
    given = {name: arguments[argument] for name, argument in names.items() if argument in arguments}
    if not names or not (given or getattr(operation.binding, "body_required", True)):
        return arguments
    filled = filler.filled(given, 0, (), names)
    return arguments | {names[name]: value for name, value in filled.items() if name in names}


class _Filler:
    def __init__(self, operation: Operation, fixed: set[str]) -> None:
        self.shapes = operation.shapes
        self.fixed = fixed
        # A patch need not repeat what the record already is.
        self.asks = not is_merge_patch(operation)

    def filled(
        self,
        value: Any,
        number: int | None,
        path: tuple[str | int, ...],
        spelled: dict[str, str] | None = None,
    ) -> Any:
        """`spelled` has the names by which the caller knows the fields, where they differ."""
        if number is None:
            return value
        shape, spelled = self.shapes[number], spelled or {}
        if isinstance(value, list):
            items = shape.inside.get(_ITEMS)
            return [self.filled(each, items, (*path, index)) for index, each in enumerate(value)]
        if not isinstance(value, dict):
            return value
        filled = {
            name: self.filled(
                each,
                shape.inside.get(f".{name}", shape.inside.get(_VALUES)),
                (*path, spelled.get(name) or name),
            )
            for name, each in value.items()
        }
        if shape.tag and value.get(shape.tag) in (None, "") and folded(shape.tag) not in self.fixed:
            filled |= self._tag(shape, value, (*path, spelled.get(shape.tag, shape.tag)))
        return filled

    def _tag(
        self, shape: TaggedShape, value: dict[str, Any], path: tuple[str | int, ...]
    ) -> Schema:
        # A missing field decides nothing: the caller may have forgotten it.
        known = {name for each in shape.variants for name in each.fields} - {shape.tag}
        given = {name for name in known if value.get(name) is not None}
        fitting = [each for each in shape.variants if given <= set(each.fields)]
        if any(each.is_default for each in fitting):
            return {}
        if len(fitting) == 1 and len(fitting[0].values) == 1:
            return {shape.tag: fitting[0].values[0]}
        values = dict.fromkeys(str(tag) for each in shape.variants for tag in each.values)
        if not (self.asks and values):
            return {}
        reason = _("The other fields do not say which kind this is. Give one of: %(values)s")
        raise violation([(path, reason % {"values": ", ".join(values)})])
