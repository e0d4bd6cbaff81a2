"""Applies an admin's override of an operation's paging."""

import copy
from collections.abc import Mapping
from typing import Any, get_args

from django.utils.translation import gettext as _

from relayport_tools.sources.operations import (
    DocumentError,
    KeyPath,
    McpBinding,
    Operation,
    Paging,
    PagingParameter,
    PagingStyle,
    Parameter,
    Schema,
)
from relayport_tools.sources.reading.naming import name_arguments, prose
from relayport_tools.sources.reading.parsing import as_dict
from relayport_tools.sources.schemas.inputs import describe_inputs
from relayport_tools.sources.schemas.outputs import page_schema
from relayport_tools.sources.schemas.references import References
from relayport_tools.sources.schemas.summaries import description_of

_KEYS = ("style", "start", "size", "first", "max_size", "items")
_PLAIN_TYPES = ("integer", "number", "string")
_MAX_NUMBER = 1_000_000


def describe_paging(operation: Operation) -> dict[str, Any] | str:
    """The operation's paging, in the form that `with_paging` takes."""
    if (paging := operation.paging) is None:
        return "none"
    described = {
        "style": paging.style,
        "start": paging.start and paging.start.dotted,
        "size": paging.size and paging.size.dotted,
        "first": paging.first,
        "max_size": paging.max_size,
        "items": ".".join(paging.items or ()) or None,
    }
    return {key: value for key, value in described.items() if value is not None}


def with_paging(operation: Operation, choice: Any) -> Operation:
    """`choice` is "none", or a mapping whose missing keys keep what was inferred."""
    current = describe_paging(operation)
    if choice is False or choice == "none":
        return operation if current == "none" else _rebuilt(operation, None)
    if not isinstance(choice, Mapping) or not choice or set(choice) - set(_KEYS):
        raise DocumentError(
            _("Paging is “none”, or a mapping with some of these keys: %(keys)s.")
            % {"keys": ", ".join(_KEYS)}
        )
    if isinstance(operation.binding, McpBinding):
        raise DocumentError(_("An MCP server's tool does its own paging."))
    inferred = as_dict(current)
    if any(choice.get(key, inferred.get(key)) != inferred.get(key) for key in ("style", "start")):
        inferred = {key: inferred[key] for key in inferred if key not in ("start", "first")}
    # With no style, only a list that has no place to start makes sense.
    wanted = {"style": None if choice.get("start") else "whole"} | inferred | dict(choice)
    paging = _paging(operation, wanted)
    # Compare the descriptions, since the model also has fields that an admin cannot set.
    is_same = describe_paging(operation.model_copy(update={"paging": paging})) == current
    return operation if is_same else _rebuilt(operation, paging)


def _paging(operation: Operation, wanted: dict[str, Any]) -> Paging:
    style = wanted["style"]
    if style not in get_args(PagingStyle):
        raise DocumentError(
            _("The style of paging is one of %(styles)s.")
            % {"styles": ", ".join(get_args(PagingStyle))}
        )
    start, size = (_parameter(operation, wanted.get(key)) for key in ("start", "size"))
    if (style == "whole") != (start is None) or (start and size and start.dotted == size.dotted):
        raise DocumentError(
            _("Every style of paging but “whole” needs a start parameter, other than its size.")
        )
    first = _number(wanted, "first", 0) if style in ("offset", "page") else None
    if first is None and start and (style == "offset" or (style == "page" and start.required)):
        first = 0 if style == "offset" else 1
    before = operation.paging
    paging = Paging(
        style=style,
        start=start,
        size=size,
        first=first,
        min_size=before.min_size if before and before.size == size else 1,
        max_size=_number(wanted, "max_size", 1),
        items=_items(wanted["items"]) if "items" in wanted else before and before.items,
        unsent=(),
    )
    if before is None or start is None or before.start != start:
        return paging
    # The start parameter is unchanged, so the other paging parameters stay hidden.
    unsent = tuple(each for each in before.unsent or () if each != size)
    shared = {"size": size, "min_size": paging.min_size, "max_size": paging.max_size}
    counting = before.counting and before.counting.model_copy(update=shared)
    return paging.model_copy(update={"unsent": unsent, "counting": counting})


def _number(wanted: dict[str, Any], key: str, least: int) -> int | None:
    value = wanted.get(key)
    if value is not None and (type(value) is not int or not least <= value <= _MAX_NUMBER):
        raise DocumentError(
            _("In paging, %(key)s is a whole number from %(least)d to %(most)d.")
            % {"key": key, "least": least, "most": _MAX_NUMBER}
        )
    return value


def _items(path: Any) -> KeyPath | None:
    if path is None:
        return None
    if not isinstance(path, str) or not path.isprintable() or (path and "" in path.split(".")):
        raise DocumentError(_("In paging, items is a dotted path, such as data.rows."))
    return tuple(path.split(".")) if path else ()


def _parameter(operation: Operation, name: Any) -> PagingParameter | None:
    if name is None:
        return None
    for taken in _taken(operation.paging):
        if taken.dotted == name:
            return taken
    for each in operation.binding.parameters:
        if not each.argument or not isinstance(name, str):
            continue
        if name in (each.name, each.argument) and each.type in _PLAIN_TYPES:
            return PagingParameter.of(each)
        head, *inside = name.split(".")
        schema = operation.input_schema["properties"][each.argument]
        for key in inside:
            schema = as_dict(as_dict(schema.get("properties")).get(key))
        types = References().types(schema)
        if inside and head in (each.name, each.argument) and types and types[0] in _PLAIN_TYPES:
            return PagingParameter.of(each, inside=tuple(inside), type=types[0], required=False)
    raise DocumentError(
        _("%(operation)s has no number or text parameter “%(name)s” to page with.")
        % {"operation": operation.identity, "name": prose(str(name), 100)}
    )


def _taken(paging: Paging | None) -> list[PagingParameter]:
    """The parameters that paging sets or hides, which the caller cannot set."""
    if paging is None:
        return []
    return [each for each in (paging.start, paging.size, *(paging.unsent or ())) if each]


def _rebuilt(operation: Operation, paging: Paging | None) -> Operation:
    schema = copy.deepcopy(operation.input_schema)
    properties = schema["properties"]
    if operation.paging:
        del properties["cursor"], properties["limit"]
    required = set(schema.pop("required", ()))
    # Each parameter by its place in the request, with its schema if it is an argument.
    found = {
        (each.location, each.name): (
            each.model_copy(update={"required": each.argument in required}),
            properties[each.argument],
        )
        for each in operation.binding.parameters
        if each.argument
    }
    for each in _taken(operation.paging):
        _restore_argument(found, each)
    for each in _taken(paging):
        _remove_argument(found, each)
    own = describe_inputs([], References(), paged=paging is not None)[1]["properties"]
    parameters = _named([parameter for parameter, _schema in found.values()], set(own))
    schema["properties"] = {
        each.argument: found[each.location, each.name][1] for each in parameters
    } | own
    if needed := [each.argument for each in parameters if each.required]:
        schema["required"] = needed
    binding = operation.binding.model_copy(
        update={"parameters": (*parameters, *operation.supplied)}
    )
    changes: dict[str, Any] = {"paging": paging, "input_schema": schema, "binding": binding}
    if (paging is None) != (operation.paging is None):
        output = page_schema(None, References()) if paging else None
        returns = description_of(output=operation.output_schema, paged=paging is None)
        text = operation.description.removesuffix(returns).strip() or operation.title
        changes["output_schema"] = output
        changes["description"] = description_of(text, output=output, paged=paging is not None)
    return operation.model_copy(update=changes)


_Arguments = dict[tuple[Any, str], tuple[Parameter, Schema]]


def _restore_argument(found: _Arguments, parameter: PagingParameter) -> None:
    place, schema = (parameter.location, parameter.name), {"type": parameter.type}
    if not parameter.inside:
        found[place] = parameter.whole(), schema
        return
    holder = found.setdefault(place, (parameter.whole(), {"type": "object"}))[1]
    *parents, last = parameter.inside
    for key in parents:
        holder = holder.setdefault("properties", {}).setdefault(key, {"type": "object"})
    holder.setdefault("properties", {})[last] = schema


def _remove_argument(found: _Arguments, parameter: PagingParameter) -> None:
    place = parameter.location, parameter.name
    if not parameter.inside or _emptied(found[place][1], parameter.inside):
        del found[place]


def _emptied(holder: Schema, path: KeyPath) -> bool:
    """Take the field at `path` out of an object's schema, and tell whether none is left."""
    key, *deeper = path
    if not deeper or _emptied(holder["properties"][key], tuple(deeper)):
        del holder["properties"][key]
        if key in holder.get("required", ()):
            holder["required"].remove(key)
    return not holder["properties"]


def _named(parameters: list[Parameter], reserved: set[str]) -> list[Parameter]:
    """Arguments keep their names, unless paging needs the name."""
    kept = [each for each in parameters if each.argument and each.argument not in reserved]
    others = [each for each in parameters if each not in kept]
    return kept + name_arguments(others, reserved | {each.argument for each in kept})
