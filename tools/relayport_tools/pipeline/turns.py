"""Callers take turns, so that one with many connections gets no more of the CPU than one with few.

A call waits here before it costs anything, and so before it is authenticated. It waits in the queue
of its credential, which nobody else can join. No call is refused.
"""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from relayport_tenants.base.conf import Setting

TURNS_AT_ONCE: Setting[int] = Setting("RELAYPORT_TURNS_AT_ONCE", 2)
# A call that lasts longer is waiting for something, not computing, and lets the next one start.
TURN_SECONDS = 0.05
# Each call in a queue holds a thread. Later ones pass, to be dealt with by the limits that refuse.
LONGEST_QUEUE = 48


class _Queue:
    def __init__(self) -> None:
        self.length = 0
        self._front = threading.Lock()
        self._turn_ended = threading.Condition()
        self._ends: list[float] = []

    def start_turn(self) -> float:
        with self._front, self._turn_ended:
            while True:
                now = time.monotonic()
                self._ends = [end for end in self._ends if end > now]
                if len(self._ends) < TURNS_AT_ONCE.value:
                    self._ends.append(now + TURN_SECONDS)
                    return self._ends[-1]
                self._turn_ended.wait(self._ends[0] - now)

    def end_turn(self, end: float) -> None:
        with self._turn_ended:
            if end in self._ends:
                self._ends.remove(end)
                self._turn_ended.notify()


_queues: dict[Hashable, _Queue] = {}
_lock = threading.Lock()


@contextmanager
def turn(caller: Hashable) -> Iterator[None]:
    with _lock:
        queue = _queues.get(caller) or _queues.setdefault(caller, _Queue())
        queue.length += 1
        must_wait = TURNS_AT_ONCE.value > 0 and queue.length <= LONGEST_QUEUE
    end = queue.start_turn() if must_wait else 0
    try:
        yield
    finally:
        queue.end_turn(end)
        with _lock:
            queue.length -= 1
            if not queue.length:
                del _queues[caller]
