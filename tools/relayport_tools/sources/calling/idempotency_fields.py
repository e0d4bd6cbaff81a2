"""Finds the fields in which an upstream takes an idempotency key, and fills them in.

The value is derived from the call's own idempotency key.
"""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jsonschema_rs

from relayport_tools.sources.operations import Operation, Schema
from relayport_tools.sources.reading.naming import folded

_NAME = re.compile("x?idempoten(cy|ce|t)(key|token|id)")
_UUID_LENGTH, _SHORTEST = 36, 16
_SAMPLE = uuid.UUID("0a1b2c3d-4e5f-5a6b-8c7d-9e0f1a2b3c4d")
# Names that lead to a field. None stands for each item of a list, or each value of a map.
_Path = tuple[str | None, ...]


@dataclass(frozen=True)
class KeyField:
    path: _Path
    length: int
    is_always_sent: bool  # it is not inside something that a call may leave out


def key_fields(operation: Operation) -> tuple[KeyField, ...]:
    schema = operation.input_schema
    if operation.access == "read" or "idempoten" not in str(schema).lower():
        return ()
    # Here the key names an earlier write, as in "cancel payment by idempotency key".
    about = folded(f"{operation.identity} {operation.operation_id} {operation.title}")
    if "byidempoten" in about or getattr(operation.binding, "says_read_only", False):
        return ()
    carried = {each.argument for each in operation.binding.parameters if each.location != "path"}
    return tuple(each for each in _key_fields_in(schema, (), True) if each.path[0] in carried)


def with_key_fields_hidden(operation: Operation) -> Operation:
    """Hide the key fields from callers. This is safe for a new tool, as nobody sends them yet."""
    hides = {"hides_key_fields": True}
    return operation.model_copy(update=hides) if key_fields(operation) else operation


def _key_fields_in(schema: Any, path: _Path, is_always_sent: bool) -> Iterator[KeyField]:
    if not isinstance(schema, dict):
        return
    is_always_sent &= len(kinds := _kinds(schema)) == 1 and "null" not in schema.get("type", ())
    if branches := [each for each in kinds if each is not schema and each.get("type") != "null"]:
        # Only a field that every branch has: another branch might refuse it.
        first, *others = (list(_key_fields_in(each, path, is_always_sent)) for each in branches)
        yield from (each for each in first if all(each in other for other in others))
    for name, field in schema.get("properties", {}).items():
        if not _NAME.fullmatch(folded(name)):
            is_required = name in schema.get("required", ())
            yield from _key_fields_in(field, (*path, name), is_always_sent and is_required)
        elif length := _key_length_for(field):
            yield KeyField((*path, name), length, is_always_sent)
    for keyword in ("items", "additionalProperties"):
        yield from _key_fields_in(schema.get(keyword), (*path, None), False)


def _kinds(schema: Schema) -> list[Schema]:
    return schema.get("anyOf") or [schema]


def _key_length_for(field: Schema) -> int:
    """The longest key length that the field accepts, or 0 if the caller must supply the key."""
    validator = jsonschema_rs.validator_for(field, pattern_options=jsonschema_rs.RegexOptions())
    lengths = (_UUID_LENGTH, *range(len(_SAMPLE.hex), _SHORTEST - 1, -1))
    return next((each for each in lengths if validator.is_valid(_text(_SAMPLE, each))), 0)


def _text(key: uuid.UUID, length: int) -> str:
    return str(key) if length == _UUID_LENGTH else key.hex[:length]


def make_optional(schema: Any, path: _Path, *, hide: bool) -> None:
    """Change `schema`, a copy of the input schema, so that the caller need not give the field."""
    if not isinstance(schema, dict):
        return
    step, rest = path[0], path[1:]
    for branch in schema.get("anyOf", ()):
        make_optional(branch, path, hide=hide)
    fields = schema.get("properties", {})
    if step is None:
        make_optional(schema.get("items") or schema.get("additionalProperties"), rest, hide=hide)
    elif rest:
        make_optional(fields.get(step), rest, hide=hide)
    else:
        if hide:
            fields.pop(step, None)
        if step in schema.get("required", ()):
            schema["required"].remove(step)
            if not schema["required"]:
                del schema["required"]


def with_keys(
    operation: Operation, fields: tuple[KeyField, ...], arguments: dict[str, Any], key: uuid.UUID
) -> dict[str, Any]:
    """The arguments with their key fields filled in, the same way on every resend.

    Where the field is not hidden, a value that the caller gave is kept.
    """

    def filled(value: Any, path: _Path, length: int, key: uuid.UUID) -> Any:
        step, rest = path[0], path[1:]
        # Each record of a batch gets its own key, or the upstream would treat the second as a
        # repeat of the first.
        if step is None and isinstance(value, list):
            return [
                filled(each, rest, length, uuid.uuid5(key, str(index)))
                for index, each in enumerate(value)
            ]
        if not isinstance(value, dict):
            return value
        if step is None:
            return {
                name: filled(each, rest, length, uuid.uuid5(key, name))
                for name, each in value.items()
            }
        if rest:
            return (
                value | {step: filled(value[step], rest, length, key)} if step in value else value
            )
        if value.get(step) and not operation.hides_key_fields:
            return value
        return value | {step: _text(key, length)}

    for field in fields:
        arguments = filled(arguments, field.path, field.length, key)
    return arguments
