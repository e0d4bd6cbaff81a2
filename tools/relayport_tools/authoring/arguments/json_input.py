"""Refuse JSON that Postgres cannot hold or that nests too deeply."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import orjson
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.base.errors import MalformedRequest, SchemaViolation
from relayport_tools.contract import MAX_NESTING

# Within this, a number is also a finite float, and Postgres holds it in a JSON column.
MAX_NUMBER_DIGITS = 308
_LONGEST_PATH = 200


def parse(text: bytes) -> Any:
    """Parse a request body. `decode` refuses NaN, lone surrogates and invalid UTF-8."""
    try:
        value = decode(text.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise MalformedRequest(
            format_lazy(_("The body is not valid JSON: {reason}."), reason=str(error))
        ) from None
    if text.count(b"[") + text.count(b"{") > MAX_NESTING and is_too_deep(value, MAX_NESTING):
        raise MalformedRequest(
            format_lazy(_("The body is nested more than {limit} levels deep."), limit=MAX_NESTING)
        )
    return value


def is_too_deep(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _depth in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def canonical(value: dict[str, Any]) -> bytes:
    """Check the arguments, and give their exact text, the same whatever the order of the keys."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        text = _with_long_numbers(value)
    if b"\\u0000" in text:
        for field, item in _fields(value):
            if "\0" in field or (isinstance(item, str) and "\0" in item):
                reason = _("{field} must not hold a NUL character.")
                raise SchemaViolation(format_lazy(reason, field=field.replace("\0", "")))
    return text


def _with_long_numbers(value: dict[str, Any]) -> bytes:
    try:
        text = encode(value, sort_keys=True)
    except TypeError as error:
        raise SchemaViolation(
            format_lazy(_("The arguments are not valid JSON: {reason}."), reason=str(error))
        ) from None
    for field, item in _fields(value):
        if isinstance(item, int | Decimal) and not _is_in_range(Decimal(item)):
            reason = _("{field} must have at most {limit} digits before or after its point.")
            name = field.replace("\0", "")
            raise SchemaViolation(format_lazy(reason, field=name, limit=MAX_NUMBER_DIGITS))
    return text


def _is_in_range(number: Decimal) -> bool:
    return (
        number.is_finite()
        and number.adjusted() < MAX_NUMBER_DIGITS
        and int(number.as_tuple().exponent) >= -MAX_NUMBER_DIGITS
    )


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with its dotted path."""
    yield path, value
    if isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            # The path is truncated, or one long name would be copied for every value under it.
            yield from _fields(child, f"{path[:_LONGEST_PATH]}.{name}" if path else str(name))
