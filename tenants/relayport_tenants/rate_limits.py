"""Rate limits in Redis, shared by all processes. With Redis down they let everything through."""

import math
import threading
import time
from functools import cache

import structlog
from django.utils.translation import gettext as _
from limits import RateLimitItemPerMinute
from limits.storage import Storage, storage_from_string
from redis import RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from relayport_tenants.conf import REDIS_URL
from relayport_tenants.errors import RateLimited

log = structlog.get_logger("relayport.rate_limits")

REDIS_TIMEOUT_SECONDS = 0.5
PAUSE_AFTER_FAILURE_SECONDS = 2
WINDOW_SECONDS = RateLimitItemPerMinute(1).get_expiry()

# A trip to Redis is a tenth of a call's cost, so high limits are drawn on in batches. A process
# drops what it has not used every so often, which wastes under 1% of such a limit. Lower limits
# are exact.
BATCHED_FROM = 10_000
BATCH = 16
BATCH_SECONDS = 10

_lock = threading.Lock()
_spare: dict[tuple[str, int], int] = {}
_spare_until = 0.0
_paused_until = 0.0


@cache
def _storage(url: str) -> Storage:
    return storage_from_string(  # type: ignore[return-value]
        url or "memory://",
        key_prefix="relayport-rate",
        socket_timeout=REDIS_TIMEOUT_SECONDS,
        socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),  # type: ignore[arg-type]
    )


def take_permit(holder: str, per_minute: int) -> None:
    """Raises `RateLimited` once `holder` has had `per_minute` permits in its current minute."""
    global _paused_until
    is_batched = per_minute >= BATCHED_FROM
    if (is_batched and _take_spare(holder, per_minute)) or time.monotonic() < _paused_until:
        return
    wanted = BATCH if is_batched else 1
    # With the limit in the key, a changed limit starts afresh.
    key = f"{holder}/{per_minute}"
    try:
        storage = _storage(REDIS_URL.value)
        granted = min(
            wanted, per_minute - storage.incr(key, WINDOW_SECONDS, amount=wanted) + wanted
        )
        if granted <= 0:
            raise RateLimited(
                _("The limit of %(limit)d calls a minute has been reached.")
                % {"limit": per_minute},
                math.ceil(storage.get_expiry(key) - time.time()),
            )
    except RedisError as error:
        _paused_until = time.monotonic() + PAUSE_AFTER_FAILURE_SECONDS
        log.warning("rate limits are off while Redis fails", cause=type(error).__name__)
        return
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
