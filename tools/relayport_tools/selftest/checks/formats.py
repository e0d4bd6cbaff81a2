"""Checks money and time formats in results, recognised by field names and by their values.

A bad value fails only if its field's name suggests money or a time. In any other field it may be
someone's free text, so it is only a warning.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relayport_tools.selftest.arguments import leaves
from relayport_tools.selftest.checks.rules import (
    CheckRules,
    Findings,
    fail,
    needed,
    successes,
    warn,
)
from relayport_tools.selftest.survey import Observations

rules = CheckRules()

_MONEY_NAME = re.compile(r"(^|_)(price|cost|amount|balance|revenue|subtotal|fee|salary)$")
_WRITTEN_MONEY = re.compile(r"([$¥￥€£]|Rp|NT\$|[A-Z]{3} ) ?-?\d[\d,.]*|-?\d[\d,.]* ?([A-Z]{3}|元)")
# In daily use, but not in ISO 4217, which has CNY and TWD.
_UNOFFICIAL_CODES = ("RMB", "NTD")

_TIME_NAME = re.compile(r"(^|_)(at|on|date|time|datetime|timestamp|created|updated|due|eta)$")
_LOOKS_DATED = re.compile(
    r"(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|([A-Z][a-z]{2},? )?(\d\d? [A-Z][a-z]{2,8}|[A-Z][a-z]{2,8} \d\d?,?) \d{4})"
    r"([T ]\d\d?:\d.{0,40})?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?))?")
_EPOCH_SECONDS_IN_2001 = 10**9

Field = tuple[str, str, Any, dict[str, Any]]


def _fields(observed: Observations) -> Iterator[Field]:
    """Yield each value's location, its field name in snake case, the value and its parent."""
    for call in successes(observed):
        for key, value, holder in leaves(call.result):
            if value is not None and not isinstance(value, bool) and key != "next_cursor":
                name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
                yield f"{call.tool} {key}", name, value, holder


@rules.check(
    "money format",
    gettext_lazy(
        'Write money as {"amount": 18600, "currency": "CNY"}: a number and an ISO 4217 code.'
    ),
)
def money_format(observed: Observations) -> Findings:
    sums = [field for field in _fields(observed) if _is_money(*field[1:3])]
    for place, name, value, holder in needed(sums, _("No result held money.")):
        if name == "currency":
            if not re.fullmatch(r"[A-Z]{3}", str(value)) or value in _UNOFFICIAL_CODES:
                finding = fail if "amount" in holder else warn
                yield finding(place, _("%(value)s is not an ISO 4217 code"), value=value)
        elif name == "amount" and "currency" in holder:
            if isinstance(value, str):
                yield fail(place, _("text, not a number"))
            elif holder["currency"] is None:
                yield fail(place, _("no currency"))
        elif isinstance(value, str):
            finding = fail if _WRITTEN_MONEY.fullmatch(value) else warn
            yield finding(place, _("money written as text"))
        else:
            yield warn(place, _("a bare number; if it is money, it needs its currency"))


def _is_money(name: str, value: Any) -> bool:
    if name == "total":  # Often a count.
        return isinstance(value, str) and bool(_WRITTEN_MONEY.fullmatch(value))
    return name == "currency" or bool(_MONEY_NAME.search(name))


@rules.check(
    "time format",
    gettext_lazy(
        "Write a date as YYYY-MM-DD, and a timestamp as ISO 8601 with an offset, such as "
        "2026-11-09T10:00:00+08:00."
    ),
)
def time_format(observed: Observations) -> Findings:
    times = [field for field in _fields(observed) if _is_time(*field[1:3])]
    reported = set()
    for place, name, value, _holder in needed(times, _("No result held a date or a time.")):
        if place not in reported and not _is_iso(str(value)):
            reported.add(place)
            yield (fail if _TIME_NAME.search(name) else warn)(place, str(value))


def _is_time(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return bool(_LOOKS_DATED.fullmatch(value))
    return value >= _EPOCH_SECONDS_IN_2001 and bool(_TIME_NAME.search(name))


def _is_iso(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return bool(_ISO.fullmatch(text))
