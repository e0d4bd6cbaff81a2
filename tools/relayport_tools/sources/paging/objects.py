"""Finds paging inside an object: Spring's `pageable`, or `{"pagination": {…}}` in a body."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from relayport_tools.sources.openapi.parameters import main_type
from relayport_tools.sources.operations import (
    KeyPath,
    Location,
    Operation,
    Paging,
    PagingParameter,
    Parameter,
    Schema,
)
from relayport_tools.sources.paging.detection import detect_paging
from relayport_tools.sources.reading.naming import folded
from relayport_tools.sources.reading.parsing import as_dict, as_list
from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

_ABOUT_PAGING = re.compile(r"pag(e|ing|ination|eable|er)")
_MAX_DEPTH = 2
# Older generators list the getters of Spring's `Pageable`, none of which the server reads.
_GETTERS = {"offset", "pageNumber", "pageSize", "paged", "unpaged"}
_GETTERS |= {"sort.sorted", "sort.unsorted", "sort.empty"}
_PAGEABLE: dict[str, Schema] = {
    "page": {"type": "integer", "default": 0},
    "size": {"type": "integer"},
    "sort": {"type": "array", "items": {"type": "string"}, "description": "property,asc or desc"},
}


def find_paging(
    inputs: Sequence[Input], items: KeyPath | None, references: References
) -> tuple[Paging, list[Input]]:
    """The paging of a list, wherever it is, and the inputs that are left for the caller to set."""
    inputs = _without_getters(inputs, references)
    paging, others = detect_paging(inputs, items)
    if paging.start or not (found := _find_inside(inputs, items, references)):
        return paging, others
    holder, path, paging = found
    others = [each for each in inputs if each is not holder]
    parameter = holder.parameter
    if (
        not path
        and parameter.location == "query"
        and parameter.style == "form"
        and parameter.explode
    ):
        # Its fields travel as parameters of their own, so that is what they become.
        known = {each.parameter.name for each in others}
        fields = _fields(
            parameter, _with_real_pageable_fields(holder.schema, references), references
        )
        spread = [each for each in fields if each.parameter.name not in known]
        paging, others = detect_paging(others + spread, items, within=folded(parameter.name))
        return _with_spring_first_page(paging, parameter), others
    taken = {each.name for each in (paging.start, paging.size, *(paging.unsent or ())) if each}
    if left := _without(holder.schema, path, taken, references):
        required = parameter.required and bool(left["required"])
        optional = parameter.model_copy(update={"required": required})
        others.append(Input(optional, left, holder.description))
    return _placed(_with_spring_first_page(paging, parameter), parameter, path), others


def paging_for_call(operation: Operation, values: Mapping[Parameter, Any]) -> Paging | None:
    """The paging to use for one call.

    A tool imported by an older release may expose its paging object as an argument. It keeps that
    argument, and the caller's own page and size then say where the list starts.

    Such a tool keeps that argument, and a caller's own page and size say where the list starts.
    """
    paging = operation.paging
    if paging is None or paging.unsent is not None or paging.start:
        return paging
    inputs = [
        Input(each, operation.input_schema["properties"][each.argument])
        for each in operation.binding.parameters
        if each.argument and each.type == "object"
    ]
    if not (found := _find_inside(inputs, paging.items, References())):
        return paging
    holder, path, inner = found
    given = as_dict(values.get(holder.parameter))
    for key in path:
        given = as_dict(given.get(key))
    inner = _with_spring_first_page(inner, holder.parameter)
    if inner.start and (first := given.get(inner.start.name)) is not None:
        first = int(first) if inner.style in ("offset", "page") and str(first).isdecimal() else None
        inner = inner.model_copy(update={"first": first, "size": None})
    return _placed(inner, holder.parameter, path)


def _find_inside(
    inputs: Sequence[Input], items: KeyPath | None, references: References
) -> tuple[Input, KeyPath, Paging] | None:
    for holder in inputs:
        parameter = holder.parameter
        if parameter.type != "object" or parameter.location in ("path", "header", "cookie"):
            continue
        for path, schema in _objects(holder.schema, references):
            name = folded((parameter.name, *path)[-1])
            paging = detect_paging(_fields(parameter, schema, references), items, within=name)[0]
            # One field alone, such as `page` or `offset`, may as well be a filter.
            if paging.start and (paging.size or _ABOUT_PAGING.search(name)):
                return holder, path, paging
    return None


def _objects(
    schema: Schema, references: References, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, Schema]]:
    schema = references.united(schema)
    if "properties" in schema:
        yield path, _with_real_pageable_fields(schema, references)
        if len(path) < _MAX_DEPTH:
            for name, (field, _required) in references.writable_fields(schema).items():
                yield from _objects(field, references, (*path, name))


def _fields(holder: Parameter, schema: Schema, references: References) -> list[Input]:
    location: Location = "field" if holder.location == "body" else holder.location
    fields = references.writable_fields(schema)
    return [
        Input(
            Parameter(
                name=name,
                location=location,
                required=required,
                type=main_type(field, references),
            ),
            field,
        )
        for name, (field, required) in fields.items()
    ]


def _with_real_pageable_fields(schema: Schema, references: References) -> Schema:
    schema = references.united(schema)
    is_getters = {"paged", "pageNumber"} <= as_dict(schema.get("properties")).keys()
    return {"properties": _PAGEABLE} if is_getters else schema


def _without_getters(inputs: Sequence[Input], references: References) -> Sequence[Input]:
    names = {each.parameter.name for each in inputs if each.parameter.location == "query"}
    if not {"paged", "pageNumber"} <= names:
        return inputs
    pageable = Parameter(name="pageable", location="query")
    real = _fields(pageable, {"properties": _PAGEABLE}, references)
    kept = [each for each in inputs if each.parameter.name not in _GETTERS]
    return kept + [each for each in real if each.parameter.name not in names]


def _with_spring_first_page(paging: Paging, holder: Parameter) -> Paging:
    is_spring = folded(holder.name) == "pageable" and paging.style == "page"
    return paging.model_copy(update={"first": 0}) if is_spring and paging.first is None else paging


def _without(schema: Schema, path: KeyPath, names: set[str], references: References) -> Schema:
    """An object's schema less the fields `names` at `path`; empty if nothing else is in it."""
    schema = references.united(schema)
    fields = dict(as_dict(schema.get("properties")))
    required = set(map(str, as_list(schema.get("required"))))
    if path and (inner := _without(fields[path[0]], path[1:], names, references)):
        fields[path[0]] = inner
        required -= set() if inner["required"] else {path[0]}
    else:
        fields = {name: fields[name] for name in fields if name not in (path[:1] or names)}
    left = {"properties": fields, "required": [name for name in fields if name in required]}
    return schema | left if fields else {}


def _placed(paging: Paging, holder: Parameter, path: KeyPath) -> Paging:
    """Rewrite paging that was found inside an object so that it refers to that parameter."""

    def inside(field: PagingParameter) -> PagingParameter:
        keys = (*path, field.name)
        return PagingParameter.of(holder, inside=keys, type=field.type, required=field.required)

    return paging.model_copy(
        update={
            "start": paging.start and inside(paging.start),
            "size": paging.size and inside(paging.size),
            "unsent": tuple(map(inside, paging.unsent or ())),
            "counting": paging.counting and _placed(paging.counting, holder, path),
        }
    )
