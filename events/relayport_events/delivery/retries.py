"""The schedule for retrying a failed delivery.

Retries are stored as rows, because a delayed Celery message on Redis may be lost or run twice.
"""

import random
from datetime import timedelta

SCHEDULE = (
    *(timedelta(seconds=seconds) for seconds in (5, 30)),
    *(timedelta(minutes=minutes) for minutes in (2, 10, 30)),
    *(timedelta(hours=hours) for hours in (1, 2, 4, 8, 12, 21, 24)),
)
# Jitter only lengthens a wait, so that the last retry always falls after SWITCH_OFF_AFTER.
JITTER = 0.2
SWITCH_OFF_AFTER = timedelta(days=3)
LONGEST_RETRY_AFTER = timedelta(days=1)


def asked_wait(retry_after: float | None) -> timedelta:
    return timedelta(seconds=min(retry_after or 0, LONGEST_RETRY_AFTER.total_seconds()))


def retry_delay(failures: int, retry_after: float | None = None) -> timedelta | None:
    """The wait after this many failures in a row, or None when it is time to give up."""
    if failures > len(SCHEDULE):
        return None
    return max(SCHEDULE[failures - 1] * random.uniform(1, 1 + JITTER), asked_wait(retry_after))
