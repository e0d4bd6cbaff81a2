"""A hash of a write's tool and arguments, which tells a retry from another write with its key."""

import hashlib
from decimal import Decimal
from typing import Any

import orjson

from relayport_tenants.base.encoding import SHORT_INTEGERS, as_decimal, map_numbers

_SHORT_INTEGER_DIGITS = len(str(SHORT_INTEGERS.stop))


def fingerprint(key: str, tool_name: str, arguments: dict[str, Any]) -> str:
    """Numbers count by value: 1, 1.0 and 1e0 are one. The arguments must be valid JSON data."""
    return _digest(key, tool_name, map_numbers(arguments, _canonical_numbers))


def matches(stored: str, key: str, tool_name: str, arguments: dict[str, Any]) -> bool:
    """Whether `stored` is the fingerprint of this call.

    Keys stored by the first release were hashed with each long number rounded to a float. That
    second comparison cannot match a key of today for another amount, because `_canonical_numbers`
    never writes a number the way that orjson writes a float.
    """
    if stored == fingerprint(key, tool_name, arguments):
        return True
    return stored == _digest(key, tool_name, map_numbers(arguments, _rounded))


def _digest(key: str, tool_name: str, arguments: dict[str, Any]) -> str:
    # The key goes in so that equal arguments cannot be matched up across keys.
    header = orjson.dumps([key, tool_name])
    return hashlib.sha256(header + orjson.dumps(arguments, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _canonical_numbers(number: int | float | Decimal) -> int | orjson.Fragment:
    """A short integer as itself; any other number as its digits, a capital E and an exponent."""
    if type(number) is int and number in SHORT_INTEGERS:
        return number
    exact = as_decimal(number)
    if not exact:
        return 0
    is_whole = exact.adjusted() < _SHORT_INTEGER_DIGITS and exact == exact.to_integral_value()
    if is_whole and int(exact) in SHORT_INTEGERS:
        return int(exact)
    digits, _, exponent = format(exact, "E").partition("E")
    return orjson.Fragment(f"{digits.rstrip('0').rstrip('.')}E{exponent}")


def _rounded(number: int | float | Decimal) -> int | float:
    return number if type(number) is int and number in SHORT_INTEGERS else float(as_decimal(number))
