"""The input schema that a stored operation's tool has."""

import copy
from collections.abc import Iterator
from typing import Any

from relayport_tools.sources.calling.idempotency_fields import KeyField, make_optional
from relayport_tools.sources.operations import Operation, Schema
from relayport_tools.sources.schemas.merge_patches import admit_nulls, is_merge_patch


def tool_input_schema(
    operation: Operation, schema: Schema, key_fields: tuple[KeyField, ...]
) -> Schema:
    """Adjust a stored schema for nulls and idempotency key fields.

    This is done when the tool is built, so it also applies to tools imported by older releases.
    """
    if not (key_fields or is_merge_patch(operation) or any(_lacking_null(schema))):
        return schema
    schema = copy.deepcopy(schema)
    for choice in list(_lacking_null(schema)):
        choice["anyOf"].append({"type": "null"})
    if is_merge_patch(operation):
        admit_nulls(operation, schema)
    for field in key_fields:
        make_optional(schema, field.path, hide=operation.hides_key_fields)
    return schema


def _lacking_null(schema: Any) -> Iterator[Schema]:
    """Unions whose `type` allows null although none of their `anyOf` branches does."""
    if not isinstance(schema, dict):
        return
    branches = schema.get("anyOf", ())
    if branches and _has_null(schema) and not any(map(_has_null, branches)):
        yield schema
    inside = schema.get("items"), schema.get("additionalProperties")
    for part in (*branches, *inside, *schema.get("properties", {}).values()):
        yield from _lacking_null(part)


def _has_null(schema: Schema) -> bool:
    return "null" in schema.get("type", ())
