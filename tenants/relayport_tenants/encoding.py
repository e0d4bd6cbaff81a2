"""JSON as the contract spells it: exact numbers, and timestamps with the tenant's offset."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import orjson
from django.utils.duration import duration_iso_string
from django.utils.functional import Promise
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_OPTIONS = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_NON_STR_KEYS


def encode(value: Any, zone: tzinfo | None = None) -> bytes:
    """Raises `TypeError` for a value that JSON cannot hold."""
    zone = zone or UTC

    def convert(item: Any) -> Any:
        if isinstance(item, datetime):
            return (item.astimezone(zone) if item.tzinfo else item.replace(tzinfo=zone)).isoformat()
        if isinstance(item, Decimal):
            return _exact_number(item)
        if isinstance(item, date | time):
            return item.isoformat()
        if isinstance(item, BaseModel):
            return item.model_dump(by_alias=True)
        if isinstance(item, timedelta):
            return duration_iso_string(item)
        if isinstance(item, Promise):
            return str(item)
        return to_jsonable_python(item)

    return orjson.dumps(value, default=convert, option=_OPTIONS)


def _exact_number(number: Decimal) -> orjson.Fragment | None:
    if not number.is_finite():
        return None
    digits = format(number, "f")
    return orjson.Fragment(digits.rstrip("0").rstrip(".") if "." in digits else digits)
