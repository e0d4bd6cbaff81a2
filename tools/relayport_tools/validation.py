"""Argument validation: strict, after converting only what loses nothing."""

import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import jsonschema_rs
import orjson
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from relayport_tenants.encoding import encode, parse_fraction
from relayport_tenants.errors import SchemaViolation
from relayport_tools.decimals import MAX_DECIMALS, MAX_DIGITS, Path, Prepared, TooManyDigits
from relayport_tools.schemas import DECIMAL_KEYWORD, Schema, alternatives, schema_with_decimals

Validator = Callable[[dict[str, Any]], dict[str, Any]]

MAX_FAULTS_NAMED = 5
MAX_FAULT_LENGTH = 300
# "007" is left alone: its zeros might matter.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,37})(\.[0-9]{1,18})?")
_LARGEST_EXACT_FLOAT = 2**53
_ANY_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def model_validator(model: type[BaseModel], schema: Schema) -> Validator:
    """For Python tools. Yields the function's keyword arguments."""
    validate_json = model.__pydantic_validator__.validate_json
    names = {name: field.alias or name for name, field in model.model_fields.items()}
    dated = {
        name: field
        for name, field in schema.get("properties", {}).items()
        if b'"format":"date' in orjson.dumps(field)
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
            try:
                valid = validated(converted(arguments, schema, floats_only=True))
            except ValidationError as error:
                faults = error.errors(include_url=False, include_input=False)
                raise violation((each["loc"], _wording(each)) for each in faults) from None
        for name in dated.keys() & arguments.keys():
            for path in _timestamps(arguments[name], dated[name], (name,)):
                raise violation([(path, "Input should be a valid date, starting YYYY-MM-DD")])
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


def _timestamps(value: Any, schema: Any, path: Path) -> Iterator[Path]:
    """Where pydantic, even when strict, took text such as "20261201" for seconds since 1970."""
    if isinstance(value, str) and not _ANY_NUMBER.fullmatch(value):
        return
    branches = list(alternatives(schema))
    if isinstance(value, str):
        formats = {branch.get("format") for branch in branches if branch.get("type") == "string"}
        only_dates = formats and formats <= {"date", "date-time"}
        if only_dates and types_of(schema) <= {"string", "null"}:
            yield path
    elif isinstance(value, dict):
        fields = {k: v for branch in branches for k, v in branch.get("properties", {}).items()}
        for name, item in value.items():
            yield from _timestamps(item, fields.get(name), (*path, name))
    elif isinstance(value, list):
        items = next((branch["items"] for branch in branches if "items" in branch), None)
        for index, item in enumerate(value):
            yield from _timestamps(item, items, (*path, index))


def schema_validator(schema: Schema) -> Validator:
    """For imported tools. Raises `ValueError` for a schema that is invalid or refers outside."""
    compiled = jsonschema_rs.validator_for(schema, retriever=_refuse_remote, mask=_("The value"))

    def validate(arguments: dict[str, Any]) -> dict[str, Any]:
        if compiled.is_valid(arguments):
            return arguments
        arguments = converted(arguments, schema)
        if compiled.is_valid(arguments):
            return arguments
        raise violation(
            (each.instance_path, each.message) for each in compiled.iter_errors(arguments)
        )

    return validate


def _refuse_remote(uri: str) -> Any:
    raise ValueError(f"{uri} is outside the schema and is not fetched")


def _wording(fault: Any) -> str:
    own = {"missing": _("This argument is required"), "extra_forbidden": _("No such argument")}
    return own.get(fault["type"]) or fault["msg"]


def violation(faults: Iterable[tuple[Iterable[str | int], str]]) -> SchemaViolation:
    """One error that names each faulty field, from (path, reason) pairs."""
    named = (
        ": ".join(filter(None, [".".join(map(str, path)), reason]))[:MAX_FAULT_LENGTH]
        for path, reason in islice(faults, MAX_FAULTS_NAMED)
    )
    return SchemaViolation(_("Invalid arguments. %(faults)s.") % {"faults": "; ".join(named)})


def converted(value: Any, schema: Any, floats_only: bool = False) -> Any:
    """Mend what AI clients commonly get wrong: "20" for 20, 20 for "20", null for absent.

    With `floats_only`, text that a float would round stays text.
    """
    branches = list(alternatives(schema))
    if isinstance(value, dict):
        fields = {k: v for branch in branches for k, v in branch.get("properties", {}).items()}
        required = {name for branch in branches for name in branch.get("required", ())}
        return {
            name: converted(item, fields.get(name), floats_only)
            for name, item in value.items()
            if item is not None or name in required or _allows_null(fields.get(name))
        }
    if isinstance(value, list):
        items = next((branch["items"] for branch in branches if "items" in branch), None)
        return [converted(item, items, floats_only) for item in value] if items else value
    if type(value) is int and any("format" in branch for branch in branches):
        # As text, a number would be taken for a timestamp where a date is wanted.
        return value
    scalar = _converted_scalar(value, types_of(schema))
    return value if floats_only and isinstance(scalar, Decimal) else scalar


def types_of(schema: Any) -> set[str]:
    declared = (branch.get("type", ()) for branch in alternatives(schema))
    return {name for each in declared for name in ([each] if isinstance(each, str) else each)}


def _allows_null(schema: Any) -> bool:
    types = types_of(schema)
    return not types or "null" in types


def _converted_scalar(value: Any, types: set[str]) -> Any:
    if isinstance(value, str) and "string" not in types:
        if "boolean" in types and value in ("true", "false"):
            return value == "true"
        if types & {"integer", "number"} and _PLAIN_NUMBER.fullmatch(value):
            exact = Decimal(value)
            if exact == int(exact):
                return int(exact)
            if "number" in types:
                return parse_fraction(value)
    elif type(value) is float and "integer" in types:
        if value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
            return int(value)
    elif type(value) is Decimal and "integer" in types:
        if value == value.to_integral_value():
            return int(value)
    elif type(value) is int and "string" in types and not types & {"integer", "number"}:
        return str(value)
    return value
