"""What goes wrong. Each fault starts again what it stopped, and does not wait for its recovery."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, product
from random import Random

import redis

from benchmarks.drill.cluster import Cluster, kill
from benchmarks.drill.tripwire import Trap

Fault = Callable[[Cluster, Random], None]

# A transaction's kind, told by its SQL.
TRANSACTIONS = {
    "a write": rb'relayport_close_call.*"kind":"call".*"fingerprint"',
    "a job": rb'INSERT INTO "relayport_jobs_resultpage"',
    "a delivery": rb"INSERT INTO relayport_events_attempt",
    "a seal": rb"UPDATE relayport_audit_chain AS chain",
}
CATCH_SECONDS = 120
REDIS_DOWN_SECONDS = 3


@contextmanager
def _at_commit(cluster: Cluster, transaction: str, moment: str) -> Iterator[str]:
    """Holds the next such transaction, yields the role that runs it, then cuts its connection."""
    trap = cluster.tripwire.trap = Trap(re.compile(TRANSACTIONS[transaction]), moment == "after")
    try:
        yield trap.caught.result(CATCH_SECONDS)
    finally:
        trap.released.set_result(None)


def _cut(transaction: str, moment: str, cluster: Cluster, chance: Random) -> None:
    with _at_commit(cluster, transaction, moment):
        pass


def _kill_its_process(transaction: str, moment: str, cluster: Cluster, chance: Random) -> None:
    with _at_commit(cluster, transaction, moment) as role:
        kill(cluster.parts[role])
    cluster.parts[role].start()


def _kill_any_process(cluster: Cluster, chance: Random) -> None:
    part = chance.choice(list(cluster.parts.values()))
    kill(part)
    part.start()


def _kill_postgres(cluster: Cluster, chance: Random) -> None:
    with _at_commit(cluster, "a write", "after"):
        kill(cluster.postgres)
    cluster.postgres.start()


def _restart_postgres(cluster: Cluster, chance: Random) -> None:
    cluster.postgres.stop()
    cluster.postgres.start()


def _stop_redis(cluster: Cluster, chance: Random) -> None:
    kill(cluster.redis)
    time.sleep(REDIS_DOWN_SECONDS)
    cluster.redis.start()


def _wipe_redis(cluster: Cluster, chance: Random) -> None:
    with redis.from_url(cluster.redis.url) as client:
        client.flushall()


FAULTS: dict[str, Fault] = {
    "kill -9 Postgres": _kill_postgres,
    "restart Postgres": _restart_postgres,
    "stop Redis": _stop_redis,
    "wipe Redis": _wipe_redis,
    "kill -9 any process": _kill_any_process,
    **{
        f"{verb} {moment} {transaction} commits": partial(action, transaction, moment)
        for (verb, action), moment, transaction in product(
            [("cut", _cut), ("kill -9", _kill_its_process)], ["before", "after"], TRANSACTIONS
        )
    },
}


def draw_faults(chance: Random, count: int) -> list[str]:
    """Every kind comes once before any comes twice."""

    def shuffled() -> Iterator[str]:
        while True:
            yield from chance.sample(list(FAULTS), len(FAULTS))

    return list(islice(shuffled(), count))
