"""Rate limits in Redis, shared by all processes. While Redis fails, each process counts alone."""

import logging
import math
import os
import threading
import time
from collections import OrderedDict

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _
from limits import RateLimitItemPerMinute
from limits.storage import RedisStorage
from redis import RedisError, ResponseError

from relayport_tenants.base import redis_client
from relayport_tenants.base.conf import REDIS_URL
from relayport_tenants.base.errors import RateLimited

logger = logging.getLogger("relayport.rate_limits")

REDIS_TIMEOUT_SECONDS = 0.5
PROBE_EVERY_SECONDS = 2
WARN_EVERY_SECONDS = 60
WINDOW_SECONDS = RateLimitItemPerMinute(1).get_expiry()
# Bounds the memory that a flood from many addresses can take.
MAX_LOCAL_WINDOWS = 100_000

# A trip to Redis is a tenth of a call's cost, so high limits are drawn on in batches. A process
# drops what it has not used every so often, which wastes under 1% of such a limit. Lower limits
# are exact.
BATCHED_FROM = 10_000
BATCH = 16
BATCH_SECONDS = 10

_lock = threading.Lock()
_spare: dict[tuple[str, int], int] = {}
_spare_until = 0.0


class _LocalWindows:
    """The library's memory storage has no bound, and scans all its keys every 10 ms."""

    def __init__(self) -> None:
        # Each key's count and the end of its window, oldest first.
        self._windows: OrderedDict[str, tuple[int, float]] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, key: str, wanted: int, limit: int) -> tuple[int, float]:
        with self._lock:
            now, windows = time.monotonic(), self._windows
            while windows and (
                len(windows) > MAX_LOCAL_WINDOWS or next(iter(windows.values()))[1] <= now
            ):
                windows.popitem(last=False)
            used, ends = windows.get(key, (0, now + WINDOW_SECONDS))
            windows[key] = used + wanted, ends
        return min(wanted, limit - used), ends - now


class _Windows:
    """Once Redis has failed, no call waits for it again until a background probe has succeeded."""

    def __init__(self, url: str) -> None:
        self._local = _LocalWindows()
        self._redis: RedisStorage | None = None
        self._is_failing = False
        self._probing = threading.Lock()
        self._next_probe = self._next_warning = 0.0
        try:
            if url:
                # Kept, because a client closes its pool when it is collected.
                self._client = redis_client.connect(url, REDIS_TIMEOUT_SECONDS)
                pool = self._client.connection_pool
                self._redis = RedisStorage("redis://", pool, key_prefix="relayport-rate")
        except ImproperlyConfigured as error:  # A host project's server runs no system checks.
            logger.error("Each process counts rate limits by itself: %s", str(error))

    def take(self, key: str, wanted: int, limit: int) -> tuple[int, float]:
        """How many permits were granted and, if none, the seconds until there are more."""
        if self._redis and not self._is_failing:
            try:
                used = self._redis.incr(key, WINDOW_SECONDS, amount=wanted) - wanted
                if used < limit:
                    return min(wanted, limit - used), 0
                return 0, self._redis.get_expiry(key) - time.time()
            except (RedisError, OSError) as error:
                self._note_failure(error)
        elif self._redis and time.monotonic() > self._next_probe and self._probing.acquire(False):
            threading.Thread(target=self._probe, args=[self._redis], daemon=True).start()
        return self._local.take(key, wanted, limit)

    def _probe(self, storage: RedisStorage) -> None:
        try:
            # A write, since a replica or a full server still answers a ping.
            storage.incr("probe", WINDOW_SECONDS)
            self._is_failing = False
        except (RedisError, OSError) as error:
            self._note_failure(error)
        finally:
            self._probing.release()

    def _note_failure(self, error: Exception) -> None:
        now = time.monotonic()
        self._is_failing, self._next_probe = True, now + PROBE_EVERY_SECONDS
        if now >= self._next_warning:
            self._next_warning = now + WARN_EVERY_SECONDS
            # A server's refusal may quote the command, and so the password.
            cause = type(error).__name__ + (
                "" if isinstance(error, ResponseError) else f": {error}"
            )
            logger.warning("Each process counts rate limits by itself while Redis fails: %s", cause)


_windows_by_url: dict[str, _Windows] = {}
os.register_at_fork(after_in_child=_windows_by_url.clear)


def _windows() -> _Windows:
    url = REDIS_URL.value
    # Threads that begin together must end up with the same counts.
    return _windows_by_url.get(url) or _windows_by_url.setdefault(url, _Windows(url))


def take_permit(holder: str, per_minute: int) -> None:
    """Raises `RateLimited` once `holder` has had `per_minute` permits in its current minute."""
    is_batched = per_minute >= BATCHED_FROM
    if is_batched and _take_spare(holder, per_minute):
        return
    # With the limit in the key, a changed limit starts afresh.
    key = f"{holder}/{per_minute}"
    granted, seconds_left = _windows().take(key, BATCH if is_batched else 1, per_minute)
    if granted <= 0:
        raise RateLimited(
            _("The limit of %(limit)d calls a minute has been reached.") % {"limit": per_minute},
            math.ceil(seconds_left),
        )
    if granted > 1:
        with _lock:
            _spare[holder, per_minute] = _spare.get((holder, per_minute), 0) + granted - 1


def _take_spare(holder: str, per_minute: int) -> bool:
    global _spare_until
    with _lock:
        if time.monotonic() > _spare_until:
            _spare.clear()
            _spare_until = time.monotonic() + BATCH_SECONDS
        if not _spare.get((holder, per_minute)):
            return False
        _spare[holder, per_minute] -= 1
        return True
