"""Passes long numbers to a tool without rounding, and refuses decimals beyond the limits.

Pydantic reads each JSON number with a point as a float, even for a `Decimal`, but reads text
exactly. So a long number is handed to it as text wherever the schema has `DECIMAL_KEYWORD`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, is_dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import BaseModel

from relayport_tenants.base.encoding import LongFloat, as_decimal, number_text
from relayport_tools.authoring.schemas import DECIMAL_KEYWORD, Schema, alternatives

Path = tuple[str | int, ...]

MAX_DIGITS = 38
MAX_DECIMALS = 18


class TooManyDigits(Exception):
    def __init__(self, path: Path) -> None:
        self.path = path


@dataclass
class Prepared:
    """One call's arguments, ready for pydantic. Raises `TooManyDigits`."""

    schema: Schema
    given: dict[str, Any]
    # The long numbers for which no type is declared.
    untyped: list[tuple[Path, Decimal]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.arguments = self._prepared(self.given, [self.schema], ())

    def _prepared(self, value: Any, schemas: list[Any], path: Path) -> Any:
        if _is_ordinary(value):
            return value
        branches = [branch for schema in schemas for branch in self._branches(schema)]
        if isinstance(value, dict):
            if len(branches) > 1:
                branches = [each for each in branches if _may_be(value, each)] or branches
            return {
                name: self._prepared(item, _of_field(branches, name), (*path, name))
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [
                item
                if _is_ordinary(item)
                else self._prepared(item, _of_item(branches, index), (*path, index))
                for index, item in enumerate(value)
            ]
        if any(DECIMAL_KEYWORD in each for each in branches):
            return _for_decimal(value, branches, path)
        if isinstance(value, Decimal) and all(each.get("type") != "number" for each in branches):
            self.untyped.append((path, value))
        return value

    def _branches(self, schema: Any) -> Iterator[Schema]:
        for branch in alternatives(schema):
            if name := branch.get("$ref", "").rpartition("/")[2]:
                yield from self._branches(self.schema.get("$defs", {}).get(name))
            elif not branch.keys() & {"anyOf", "oneOf", "allOf"}:
                yield branch

    def restore_untyped(self, valid: BaseModel) -> None:
        """Replace each float that pydantic rounded in an `Any` field with an exact `LongFloat`."""
        for path, exact in self.untyped:
            holder: Any = valid
            for step in path[:-1]:
                values, key = _slot(holder, step)
                holder = values[key]
            values, key = _slot(holder, path[-1])
            is_rounded = type(values[key]) is float and values[key] == float(exact)
            if is_rounded and not isinstance(values, tuple):
                values[key] = LongFloat(exact)


def _is_ordinary(value: Any) -> bool:
    """Whether a value is exact and within the limits for any type, so no schema need be read."""
    if isinstance(value, int | float):
        return not value or 0.1 <= abs(value) < 1e20  # A float has at most 17 digits.
    return value is None


def _may_be(value: dict[str, Any], branch: Schema) -> bool:
    """Whether `value` can be this member of a union, judging by its required and literal fields."""
    fields = branch.get("properties", {}).items()
    return all(name in value for name in branch.get("required", ())) and all(
        value[name] == part["const"]
        for name, part in fields
        if name in value and isinstance(part, dict) and "const" in part
    )


def _of_field(branches: list[Schema], name: str) -> list[Any]:
    found = []
    for branch in branches:
        if name in branch.get("properties", {}):
            found.append(branch["properties"][name])
        else:
            found += branch.get("patternProperties", {}).values()
            found.append(branch.get("additionalProperties"))
    return found


def _of_item(branches: list[Schema], index: int) -> list[Any]:
    return [
        first[index] if index < len(first := each.get("prefixItems", ())) else each.get("items")
        for each in branches
    ]


def _for_decimal(value: Any, branches: list[Schema], path: Path) -> Any:
    # In a union such as `Decimal | str`, pydantic picks the member that matches the JSON type.
    own_type = {str: "string", float: "number", int: "integer"}.get(type(value))
    if {"type": own_type} in branches:
        return value
    try:
        number = as_decimal(value)
    except InvalidOperation:
        return value  # Pydantic says what is wrong with it.
    if not number.is_finite():
        return value
    if not _is_within_limits(number):
        raise TooManyDigits(path)
    if not -MAX_DECIMALS <= int(number.as_tuple().exponent) <= MAX_DIGITS:
        return number_text(number) if number else "0"  # Only zeros made it long.
    return str(value) if isinstance(value, Decimal) else value


def _is_within_limits(number: Decimal) -> bool:
    if not number:
        return True
    significant = len(format(number.copy_abs(), "E").partition("E")[0].replace(".", "").rstrip("0"))
    decimals = max(significant - 1 - number.adjusted(), 0)
    return decimals <= MAX_DECIMALS and max(number.adjusted() + 1, 0) + decimals <= MAX_DIGITS


def _slot(holder: Any, step: str | int) -> tuple[Any, Any]:
    """The container that has a validated value, and its key there."""
    if isinstance(holder, BaseModel):
        for name, declared in type(holder).model_fields.items():
            if step == (declared.validation_alias or name):
                return holder.__dict__, name
        holder = holder.model_extra
    elif is_dataclass(holder):
        holder = getattr(holder, "__dict__", None)
    if isinstance(holder, dict) and step in holder:
        return holder, step
    if isinstance(holder, list | tuple) and isinstance(step, int) and step < len(holder):
        return holder, step
    return [None], 0  # A validator of the tool's own has reshaped the value.
