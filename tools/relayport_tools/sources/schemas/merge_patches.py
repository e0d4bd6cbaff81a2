"""In a merge patch (RFC 7396) null removes a field, whether or not the document says so."""

from typing import Any

from relayport_tools.sources.operations import HttpBinding, Operation, Schema


def is_merge_patch(operation: Operation) -> bool:
    binding = operation.binding
    return isinstance(binding, HttpBinding) and binding.media_type.endswith("merge-patch+json")


def admit_nulls(operation: Operation, schema: Schema) -> None:
    """Change `schema`, a copy of the input schema, so that each optional field takes null."""
    for parameter in operation.binding.parameters:
        argument = schema["properties"].get(parameter.argument)
        if argument is not None and parameter.location in ("field", "body"):
            _admit_inside(argument)
            if parameter.location == "field" and not parameter.required:
                _admit(argument)


def _admit_inside(schema: Schema) -> None:
    """Not in a list, which a patch replaces whole."""
    for branch in schema.get("anyOf", ()):
        _admit_inside(branch)
    for name, field in schema.get("properties", {}).items():
        _admit_inside(field)
        if name not in schema.get("required", ()):
            _admit(field)
    if isinstance(others := schema.get("additionalProperties"), dict):
        _admit_inside(others)
        _admit(others)


def _admit(schema: Schema) -> None:
    declared: Any = schema.get("type", "null")
    types = [declared] if isinstance(declared, str) else declared
    if "null" not in types:
        schema["type"] = [*types, "null"]
    if None not in schema.get("enum", [None]):
        schema["enum"].append(None)
    if "anyOf" in schema and {"type": "null"} not in schema["anyOf"]:
        schema["anyOf"].append({"type": "null"})
