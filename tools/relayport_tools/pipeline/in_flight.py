"""Caps on calls in flight, so that nobody can take all of a web process's threads."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _

from relayport_tenants.conf import Setting
from relayport_tenants.errors import RateLimited


class InFlight:
    """Counts per process, since threads and pooled connections are what it protects."""

    def __init__(self, cap: Setting[int]) -> None:
        self._cap = cap
        self._taken: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def slot(self, holder: Hashable = None) -> Iterator[None]:
        with self._lock:
            if self._taken[holder] >= self._cap.value:
                raise RateLimited(_("Too many calls are running at once. Try again shortly."))
            self._taken[holder] += 1
        try:
            yield
        finally:
            with self._lock:
                self._taken[holder] -= 1
                if not self._taken[holder]:
                    del self._taken[holder]


TENANT_CALLS = InFlight(Setting("RELAYPORT_TENANT_CALLS_IN_FLIGHT", 16))
# Of all tenants together, because they often share one upstream and so all hang together.
EXTERNAL_CALLS = InFlight(Setting("RELAYPORT_EXTERNAL_CALLS_IN_FLIGHT", 64))
WAITING_DUPLICATES = InFlight(Setting("RELAYPORT_TENANT_DUPLICATES_WAITING", 64))
SLOWED_REFUSALS = InFlight(Setting("RELAYPORT_SLOWED_REFUSALS", 48))
