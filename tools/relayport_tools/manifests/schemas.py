"""Loads our JSON Schemas for manifests and events, and compiles third-party schemas."""

import json
from importlib.resources import files
from typing import Any, Literal

import jsonschema_rs


def published_schema(name: Literal["manifest", "event"]) -> dict[str, Any]:
    return json.loads(files(__package__).joinpath(f"{name}.schema.json").read_bytes())


def compile_schema(schema: Any) -> jsonschema_rs.Validator:
    """Raises ValueError for an invalid schema. A remote `$ref` is invalid, and never fetched."""
    return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False)


def describe(error: ValueError) -> str:
    """One line that says where a value breaks its schema, and how."""
    if not isinstance(error, jsonschema_rs.ValidationError):
        return str(error)
    place = "/".join(map(str, error.instance_path))
    return f"{place}: {error.message}" if place else error.message
