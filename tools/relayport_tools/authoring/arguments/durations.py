"""Durations in arguments: the format that callers are told, and what could be misread."""

import re

from django.utils.translation import gettext as _

# This is read by the AI, like a tool's docstring, so it is not translated.
DURATION_FORMAT = "An ISO 8601 duration, such as PT2H15M for 2 hours and 15 minutes."

# Django reads "2:15" as minutes and seconds, and pydantic as hours and minutes. A bare number has
# no unit, and a month or a year has no one length.
_AMBIGUOUS = re.compile(r"[^:]*:[^:]*|[-+\d\s.,]*|[-+]?P[^T]*[YM].*", re.DOTALL)


def is_ambiguous(text: str) -> bool:
    return bool(_AMBIGUOUS.fullmatch(text))


def duration_fault() -> str:
    return _(
        "Give a duration in ISO 8601, in days, hours, minutes and seconds, such as PT2H15M, "
        "or as HH:MM:SS, such as 02:15:00"
    )
