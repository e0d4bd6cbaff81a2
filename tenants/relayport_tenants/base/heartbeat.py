"""The sweeper's sign of life, which it leaves in Redis.

Its sessions in Postgres are no such sign: behind PgBouncer they are anybody's between statements.
"""

import secrets
from contextlib import suppress
from datetime import timedelta
from functools import cache

import redis
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from relayport_tenants.base import redis_client
from relayport_tenants.base.conf import REDIS_URL

BEAT_EVERY = timedelta(seconds=2)
_KEPT_FOR = timedelta(minutes=1)
_TIMEOUT_SECONDS = 1


def beat() -> None:
    key = _key()
    # The other chores go on without Redis, and `doctor` reports it by itself.
    with suppress(redis.RedisError, ImproperlyConfigured):
        _client(REDIS_URL.value).set(key, secrets.token_hex(8), ex=_KEPT_FOR)


def last_beat() -> object:
    """A value that changes with each beat."""
    return _client(REDIS_URL.value).get(_key())


def _key() -> str:
    """From Postgres, so that a sweeper that cannot reach this database leaves no beat."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_database()")
        return f"relayport:sweeper:{cursor.fetchone()[0]}"


@cache
def _client(url: str) -> redis.Redis:
    return redis_client.connect(url, _TIMEOUT_SECONDS)
