"""A bare date in a filter on a timestamp means that whole day, in the tenant's time zone."""

from datetime import datetime, time

from django.conf import settings
from django.utils import timezone
from django.utils.dateparse import parse_date

# For the AI, like a docstring, and so not translated.
WHOLE_DAY = "A date alone means that whole day."
COMPARISONS = ("gt", "gte", "lt", "lte")


def day_of(value: str) -> tuple[datetime, datetime] | None:
    """The first and last moments of the day, in the active zone. None for anything but a date."""
    try:
        day = parse_date(value.strip())
    except ValueError:
        return None
    if day is None:
        return None
    zone = timezone.get_current_timezone() if settings.USE_TZ else None
    # Where clocks go back at midnight, the day ends with the second of its two last hours.
    last = datetime.combine(day, time.max, zone).replace(fold=1)
    return datetime.combine(day, time.min, zone), last


def bound_for(comparison: str, day: tuple[datetime, datetime]) -> datetime:
    """Up to a day and after it both go by its end."""
    first, last = day
    return last if comparison in ("lte", "gt") else first
