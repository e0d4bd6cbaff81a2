"""Looks up API keys and client secrets so that a flood of wrong ones cannot starve right ones."""

import threading
from collections.abc import Callable
from typing import TypeVar

from django.utils.translation import gettext as _

from relayport_tenants.base.database import release_connection
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.secrets import hash_secret

T = TypeVar("T")

MAX_UNVERIFIED_LOOKUPS = 4
WAIT_SECONDS = 10

_unverified_lookups = threading.Semaphore(MAX_UNVERIFIED_LOOKUPS)
# Hashes of the secrets that were right when this process last checked them.
_verified_hashes: set[str] = set()


def check_credential(secret: str, find: Callable[[], T | None]) -> T | None:
    """Run `find` and return its result. Nothing is cached, so a revocation applies at once.

    Only a few lookups of secrets that have not been verified before may run at once, which leaves
    the rest of the connection pool to calls. Raises `RateLimited` if the wait is too long.
    """
    digest = hash_secret(secret)
    if digest in _verified_hashes:
        found = find()
    elif _unverified_lookups.acquire(timeout=WAIT_SECONDS):
        try:
            if (found := find()) is None:
                release_connection()
        finally:
            _unverified_lookups.release()
    else:
        raise RateLimited(_("The service is busy. Try again shortly."))
    if found is None:
        _verified_hashes.discard(digest)
    else:
        _verified_hashes.add(digest)
    return found
