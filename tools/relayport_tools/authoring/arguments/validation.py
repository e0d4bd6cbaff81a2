"""Argument validation: strict, after converting only what loses nothing."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import jsonschema_rs
import orjson
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from relayport_tenants.base.encoding import encode
from relayport_tenants.base.errors import SchemaViolation
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.arguments.conversions import (
    Shape,
    UnreadableJson,
    holds_blank,
    holds_json_text,
)
from relayport_tools.authoring.arguments.decimals import (
    MAX_DECIMALS,
    MAX_DIGITS,
    Prepared,
    TooManyDigits,
)
from relayport_tools.authoring.arguments.durations import duration_fault, is_ambiguous
from relayport_tools.authoring.schemas import (
    DECIMAL_KEYWORD,
    Schema,
    alternatives,
    schema_with_decimals,
)
from relayport_tools.contract import MAX_NESTING

Validator = Callable[[dict[str, Any]], dict[str, Any]]

MAX_FAULTS_NAMED = 5
MAX_FAULT_LENGTH = 300
_ANY_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def model_validator(model: type[BaseModel], schema: Schema) -> Validator:
    """A validator for a Python tool. It returns the function's keyword arguments."""
    validate_json = model.__pydantic_validator__.validate_json
    names = {name: field.alias or name for name, field in model.model_fields.items()}
    shape = Shape(schema)
    timed = {
        name for name, field in schema.get("properties", {}).items() if _has_time_format(field)
    }
    marked = schema_with_decimals(model)
    may_hold_decimals = _fields_with_decimals(marked)

    def validated(arguments: dict[str, Any]) -> BaseModel:
        text = _without_long_numbers(arguments)
        if text and may_hold_decimals.isdisjoint(arguments):
            return validate_json(text, strict=True)
        numeric = {k: v for k, v in arguments.items() if not text or k in may_hold_decimals}
        prepared = checked_decimals(numeric, marked)
        valid = validate_json(encode(arguments | prepared.arguments), strict=True)
        prepared.restore_untyped(valid)
        return valid

    def validate(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            valid = validated(arguments)
        except ValidationError:
            arguments = _coerced(arguments, shape, floats_only=True)
            try:
                valid = validated(arguments)
            except ValidationError as error:
                faults = error.errors(include_url=False, include_input=False)
                raise violation((each["loc"], _wording(each)) for each in faults) from None
        if given := {name: arguments[name] for name in timed.intersection(arguments)}:
            _check_times(given, shape)
        return {names[name]: value for name, value in valid.__dict__.items()}

    return validate


def _fields_with_decimals(marked: Schema) -> set[str]:
    defined = str(marked.get("$defs"))
    return {
        name
        for name, field in marked.get("properties", {}).items()
        if DECIMAL_KEYWORD in str(field) or ("$ref" in str(field) and DECIMAL_KEYWORD in defined)
    }


def _without_long_numbers(arguments: dict[str, Any]) -> bytes | None:
    try:
        return orjson.dumps(arguments)
    except orjson.JSONEncodeError:
        return None


def checked_decimals(arguments: dict[str, Any], marked: Schema) -> Prepared:
    try:
        return Prepared(marked, arguments)
    except TooManyDigits as fault:
        reason = _("A number may have at most %(digits)d digits, %(decimals)d of them decimals")
        limits = {"digits": MAX_DIGITS, "decimals": MAX_DECIMALS}
        raise violation([(fault.path, reason % limits)]) from None


def _has_time_format(field: Schema) -> bool:
    text = orjson.dumps(field)
    return b'"format":"date' in text or b'"format":"duration"' in text


def _check_times(arguments: dict[str, Any], shape: Shape) -> None:
    """Refuse what pydantic takes even when strict, such as "20261201" for seconds since 1970."""
    for path, value, formats in shape.formatted(arguments):
        if not isinstance(value, str):
            continue
        if formats <= {"date", "date-time"} and _ANY_NUMBER.fullmatch(value):
            raise violation([(path, "Input should be a valid date, starting YYYY-MM-DD")])
        if formats == {"duration"} and is_ambiguous(value):
            raise violation([(path, duration_fault())])


def _coerced(arguments: dict[str, Any], shape: Shape, floats_only: bool = False) -> dict[str, Any]:
    if holds_json_text(arguments):
        arguments = shape.unpacked(arguments)
        # Values that were parsed from strings have not had these checks yet.
        json_input.canonical(arguments)
    try:
        return shape.converted(arguments, floats_only)
    except UnreadableJson as fault:
        reason = _(
            "Send an object or a list here, as the schema says. This text is not one, "
            "or is nested more than %(limit)d levels deep"
        )
        raise violation([(fault.path, reason % {"limit": MAX_NESTING})]) from None


def schema_validator(schema: Schema, complete: Validator | None = None) -> Validator:
    """A validator for an imported tool.

    Raises `ValueError` if the schema is invalid or has a remote `$ref`.

    `complete` may add to the arguments, after they are converted and before they are checked.
    """
    compiled = jsonschema_rs.validator_for(schema, retriever=_refuse_remote, mask=_("The value"))
    shape = Shape(schema)
    # Formats are not checked here, so "" passes for a date.
    has_formats = b'format":' in encode(schema)

    def validate(arguments: dict[str, Any]) -> dict[str, Any]:
        needs_work = complete or (has_formats and holds_blank(arguments))
        if not needs_work and compiled.is_valid(arguments):
            return arguments
        arguments = _coerced(arguments, shape)
        if complete:
            arguments = complete(arguments)
        if compiled.is_valid(arguments):
            return arguments
        raise violation(
            (each.instance_path, each.message) for each in compiled.iter_errors(arguments)
        )

    return validate


def _refuse_remote(uri: str) -> Any:
    raise ValueError(f"{uri} is outside the schema and is not fetched")


def _wording(fault: Any) -> str:
    if fault["type"] in ("time_delta_parsing", "time_delta_type"):
        return duration_fault()
    own = {"missing": _("This argument is required"), "extra_forbidden": _("No such argument")}
    return own.get(fault["type"]) or fault["msg"]


def violation(faults: Iterable[tuple[Iterable[str | int], str]]) -> SchemaViolation:
    """One error that names each faulty field, from (path, reason) pairs."""
    named = (
        ": ".join(filter(None, [".".join(map(str, path)), reason]))[:MAX_FAULT_LENGTH]
        for path, reason in islice(faults, MAX_FAULTS_NAMED)
    )
    return SchemaViolation(_("Invalid arguments. %(faults)s.") % {"faults": "; ".join(named)})


def types_of(schema: Any) -> set[str]:
    declared = (branch.get("type", ()) for branch in alternatives(schema))
    return {name for each in declared for name in ([each] if isinstance(each, str) else each)}
