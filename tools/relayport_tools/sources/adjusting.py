"""The input schema that a stored operation's tool has."""

import copy

from relayport_tools.sources.idempotency_fields import KeyField, release
from relayport_tools.sources.merge_patches import admit_nulls, is_merge_patch
from relayport_tools.sources.operations import Operation, Schema


def adjusted(operation: Operation, schema: Schema, key_fields: tuple[KeyField, ...]) -> Schema:
    """Done as a tool is built, so that it holds for every operation, whenever it was imported."""
    if not (key_fields or is_merge_patch(operation)):
        return schema
    schema = copy.deepcopy(schema)
    if is_merge_patch(operation):
        admit_nulls(operation, schema)
    for field in key_fields:
        release(schema, field.path, hide=operation.hides_key_fields)
    return schema
