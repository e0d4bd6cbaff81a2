"""JSON Schemas from DRF serializers.

They tell the AI what to send; the serializer still has the last word. Those of results claim only
what is certain, since a client that finds one broken throws away the answer to a committed write.
"""

from decimal import Decimal
from typing import Any

from django.db import models
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.fields import Field, empty

from relayport_tenants.base.encoding import as_decimal
from relayport_tools.authoring.arguments.durations import DURATION_FORMAT
from relayport_tools.authoring.schemas import (
    DECIMAL_KEYWORD,
    FORMAT_KEYWORD,
    SENSITIVE_KEYWORD,
    Schema,
)

# Below this, a nested serializer is "any object": one that nests itself would never end.
MAX_DEPTH = 4

# The first match counts, so subclasses come before their bases.
_PLAIN: list[tuple[Any, Schema]] = [
    (serializers.BooleanField, {"type": "boolean"}),
    (serializers.IntegerField, {"type": "integer"}),
    (serializers.DecimalField, {"type": "number", DECIMAL_KEYWORD: True}),
    (serializers.FloatField, {"type": "number"}),
    (serializers.DateTimeField, {"type": "string", "format": "date-time"}),
    (serializers.DateField, {"type": "string", "format": "date"}),
    (serializers.EmailField, {"type": "string", "format": "email"}),
    (serializers.UUIDField, {"type": "string", "format": "uuid"}),
    (serializers.TimeField, {"type": "string", FORMAT_KEYWORD: "time"}),
    (
        serializers.DurationField,
        {"type": "string", FORMAT_KEYWORD: "duration", "description": DURATION_FORMAT},
    ),
    (serializers.CharField, {"type": "string"}),
    (serializers.StringRelatedField | serializers.HyperlinkedRelatedField, {"type": "string"}),
    (serializers.DictField, {"type": "object"}),
]
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_BOUNDS = {
    "string": {"min_length": "minLength", "max_length": "maxLength"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
    "integer": {"min_value": "minimum", "max_value": "maximum"},
    "number": {"min_value": "minimum", "max_value": "maximum"},
}
# A column's own range tells the AI nothing, and JavaScript cannot hold the widest.
_COLUMN_RANGE = 2**31 - 1


def arguments_schema(properties: dict[str, Schema], required: list[str]) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": required} if required else schema


def input_schema(serializer: Any, *, partial: bool = False, depth: int = 0) -> Schema:
    properties, required = {}, []
    for name, field in serializer.fields.items():
        is_required = field.required and not partial
        if isinstance(field, serializers.FileField) and is_required:
            raise TypeError(_("%(name)s needs a file, which a tool cannot send.") % {"name": name})
        if field.read_only or isinstance(field, serializers.HiddenField | serializers.FileField):
            continue
        properties[name] = argument_schema(field, depth)
        if is_required:
            required.append(name)
        elif not partial and field.default is not empty and type(field.default) in _JSON_TYPES:
            properties[name]["default"] = field.default
    return arguments_schema(properties, required)


def argument_schema(field: Field[Any, Any, Any, Any], depth: int = 0) -> Schema:
    schema: Schema
    if isinstance(field, serializers.Serializer):
        schema = input_schema(field, depth=depth + 1) if depth < MAX_DEPTH else {"type": "object"}
    elif (child := _child(field)) is not None:
        schema = {"type": "array", "items": argument_schema(child, depth)}
    elif isinstance(field, serializers.MultipleChoiceField):
        schema = {"type": "array", "items": choice_schema(field.choices)}
    elif isinstance(field, serializers.ChoiceField):
        schema = choice_schema({**field.choices, "": ""} if field.allow_blank else field.choices)
    else:
        schema = _plain_schema(field)
    if isinstance(field, serializers.EmailField | serializers.URLField) and not field.allow_blank:
        schema[FORMAT_KEYWORD] = schema.get("format", "uri")
    for option, keyword in _BOUNDS.get(schema.get("type", ""), {}).items():
        bound = getattr(field, option, None)
        if isinstance(bound, int | float | Decimal) and _is_worth_stating(bound):
            schema[keyword] = bound if isinstance(bound, int) else float(bound)
    if field.style.get("input_type") == "password" or "password" in (field.field_name or ""):
        schema[SENSITIVE_KEYWORD] = True
    return _described(_or_null(schema) if field.allow_null else schema, field)


def _is_worth_stating(bound: int | float | Decimal) -> bool:
    """A bound that a float would round is left to the serializer."""
    return abs(float(bound)) < _COLUMN_RANGE and as_decimal(float(bound)) == as_decimal(bound)


def choice_schema(choices: Any) -> Schema:
    """From a mapping of values to their labels."""
    values = [each.value if isinstance(each, models.Choices) else each for each in choices]
    types = {_JSON_TYPES.get(type(value)) for value in values}
    if len(types) != 1 or None in types:
        return {}
    schema: Schema = {"type": types.pop(), "enum": values}
    labels = {str(value): str(choices[value]) for value in values}
    if any(value.replace("_", " ").lower() != label.lower() for value, label in labels.items()):
        schema["description"] = "; ".join(f"{v}: {label}" for v, label in labels.items() if v)
    return schema


def key_schema(column: Any) -> Schema:
    """Of a value that identifies a row by this model field."""
    while column.is_relation:
        column = column.target_field
    return {"type": "integer" if isinstance(column, models.IntegerField) else "string"}


def output_schema(field: Any, depth: int = 0) -> Schema:
    """Of a serializer, or of one of its fields."""
    is_stock = type(field).to_representation.__module__.startswith("rest_framework.")
    if isinstance(field, serializers.Serializer):
        fields = field.fields if depth < MAX_DEPTH else {}
        properties = {
            name: _described(_or_null(output_schema(each, depth + 1)) if is_stock else {}, each)
            for name, each in fields.items()
            if not each.write_only
        }
        return (
            {"type": "object", "properties": properties} if is_stock else {"properties": properties}
        )
    if not is_stock or isinstance(field, serializers.UUIDField):
        return {}
    if (child := _child(field)) is not None:
        return {"type": "array", "items": _or_null(output_schema(child, depth))}
    return {key: value for key, value in _plain_schema(field).items() if key == "type"}


def _child(field: Any) -> Any:
    if isinstance(field, serializers.ListSerializer | serializers.ListField):
        return field.child
    return getattr(field, "child_relation", None)


def _plain_schema(field: Any) -> Schema:
    if isinstance(field, serializers.PrimaryKeyRelatedField | serializers.SlugRelatedField):
        model = getattr(field.queryset, "model", None)
        if model is None or getattr(field, "pk_field", None):
            return {}
        columns = {column.name: column for column in model._meta.fields} | {"pk": model._meta.pk}
        column = columns.get(getattr(field, "slug_field", "pk"))
        return key_schema(column) if column else {}
    return next((dict(schema) for kind, schema in _PLAIN if isinstance(field, kind)), {})


def _or_null(schema: Schema) -> Schema:
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    return schema | {"type": [schema["type"], "null"]} if "type" in schema else schema


def _described(schema: Schema, field: Any) -> Schema:
    text = " ".join(filter(None, [str(field.help_text or ""), schema.get("description")]))
    return schema | {"description": text} if text else schema
