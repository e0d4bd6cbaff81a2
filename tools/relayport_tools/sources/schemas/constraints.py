"""Keeps the schema keywords that every client reads alike. The upstream enforces the rest."""

import json
import re
from functools import lru_cache
from typing import Any

import jsonschema_rs

from relayport_tools.sources.operations import Schema
from relayport_tools.sources.schemas.references import is_secret, json_type

MAX_ENUM_CHARACTERS = 1500
MAX_PATTERN = 200
_MAX_EXACT = 2**53  # what JavaScript can hold
_FORMATS = ("date", "date-time", "time", "duration", "email", "uri", "uuid", "ipv4", "ipv6")
_COUNTS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}

# What Python, Rust and JavaScript in Unicode mode agree on: no lookaround, flags, named groups,
# Unicode classes, needless escapes, or unescaped brackets and braces.
_ESCAPE = r"\\[tnr^$\\.*+?()\[\]{}|/]"
_MEMBER = rf"(?:[^\\\[\]&~-]|&(?!&)|~(?!~)|{_ESCAPE}|\\-)"
_CLASS = rf"\[\^?+-?(?:{_MEMBER}(?:-{_MEMBER})?|\\[dDwWsS])++-?\]"
_REPEAT = r"(?:[*+?]|\{[0-9]{1,4}(?:,[0-9]{0,4})?\})\??"
_ATOM = rf"[^\\\[\]{{}}()*+?^$|]|{_ESCAPE}|\\[dDwWsS]|{_CLASS}|\)"
_PORTABLE = re.compile(rf"(?!/.*/[a-z]*$)(?:(?:{_ATOM})(?:{_REPEAT})?|\((?:\?:)?|[$^|])++")


def constraints(schema: Schema, types: list[str]) -> Schema:
    kept: Schema = {}
    if values := _enum(schema, types):
        kept["enum"] = values
    if "string" in types:
        if schema.get("format") in _FORMATS:
            kept["format"] = schema["format"]
        if isinstance(pattern := schema.get("pattern"), str) and _is_portable(pattern):
            kept["pattern"] = pattern
    if "integer" in types or "number" in types:
        kept |= _bounds(schema)
    for keyword in (keyword for name in types for keyword in _COUNTS.get(name, ())):
        if type(count := schema.get(keyword)) is int and 0 < count < 2**31 - 1:
            kept[keyword] = count
    default = schema.get("default")
    if _fits(default, types) and default in kept.get("enum", [default]) and len(str(default)) < 100:
        kept["default"] = default
    if is_secret(schema):
        kept["x-sensitive"] = True
    return kept


def _enum(schema: Schema, types: list[str]) -> list[Any]:
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    if not isinstance(listed, list) or len(listed) > MAX_ENUM_CHARACTERS:
        return []
    values = [value for value in listed if value is not None]
    if types == ["string"]:  # `enum: [1, true]` under `type: string` lacks only its quotes
        values = [json.dumps(each) if isinstance(each, int | float) else each for each in values]
    if not all(_fits(value, types) for value in values) or len(str(values)) > MAX_ENUM_CHARACTERS:
        return []
    return list(dict.fromkeys(values))


def _fits(value: Any, types: list[str]) -> bool:
    if isinstance(value, str):
        return "string" in types and "\0" not in value
    if _is_number(value):
        return json_type(value) in types or "number" in types
    return isinstance(value, bool) and "boolean" in types


def _bounds(schema: Schema) -> Schema:
    bounds = {}
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if _is_number(schema.get(exclusive)):
            bounds[exclusive] = schema[exclusive]
        elif _is_number(schema.get(inclusive)):
            # Before OpenAPI 3.1, the exclusive keyword was a flag on the inclusive one.
            bounds[exclusive if schema.get(exclusive) is True else inclusive] = schema[inclusive]
    return bounds


def _is_number(value: Any) -> bool:
    """Whether it is a number that was read exactly. A rounded bound could refuse a valid value."""
    if type(value) not in (int, float) or not abs(value) < _MAX_EXACT:
        return False
    return value == int(value) or float(f"{value:.15g}") == value


@lru_cache(maxsize=1024)
def _is_portable(pattern: str) -> bool:
    if len(pattern) > MAX_PATTERN or not pattern.isprintable() or not _PORTABLE.fullmatch(pattern):
        return False
    try:
        jsonschema_rs.validator_for(
            {"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions()
        )
    except ValueError:
        return False
    return True
