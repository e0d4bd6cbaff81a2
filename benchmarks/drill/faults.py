"""The faults that the drill injects. None waits for recovery, so freezes overlap later faults."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product
from random import Random

import redis

from benchmarks.drill.cluster import CALL_SECONDS, DELIVERY_SECONDS, LEASE_SECONDS, Cluster
from benchmarks.drill.signals import freeze, kill, thaw
from benchmarks.drill.tripwire import Link, Trap
from relayport_tenants.base.locks import FROZEN_AFTER

Fault = Callable[[Cluster, Random], None]

# A transaction's kind, told by its SQL.
TRANSACTIONS = {
    "a write": rb'relayport_close_call.*"kind":"call".*"fingerprint"',
    "a job": rb'INSERT INTO "relayport_jobs_resultpage"',
    "a delivery": rb"INSERT INTO relayport_events_attempt",
    "a seal": rb"UPDATE relayport_audit_chain AS chain",
}
# Long enough for another process to take over the work, so that this one wakes up too late.
PAUSE_SECONDS = {
    "web": CALL_SECONDS + 1.5,
    "jobs": LEASE_SECONDS + 4,
    "deliveries": DELIVERY_SECONDS + 14,
    "sweeper": FROZEN_AFTER.total_seconds() + 4,
}
POSTGRES_PAUSE_SECONDS = CALL_SECONDS + 1.5
CATCH_SECONDS = 90
REDIS_DOWN_SECONDS = 3


class NeverStruck(Exception):
    """No transaction of the kind that a fault waits for came to its commit."""


def _catch(cluster: Cluster, transaction: str, moment: str) -> Link:
    """The connection of the next such transaction, silenced at its commit."""
    trap = cluster.tripwire.trap = Trap(re.compile(TRANSACTIONS[transaction]), moment == "after")
    try:
        return trap.caught.result(CATCH_SECONDS)
    except TimeoutError:
        cluster.tripwire.trap = None
        raise NeverStruck from None


def _pause_of(role: str) -> float:
    return PAUSE_SECONDS[role.split()[0]]


def _cut(cluster: Cluster, link: Link) -> None:
    link.cut()


def _silence(cluster: Cluster, link: Link) -> None:
    cluster.after(_pause_of(link.role), link.resume)


def _kill_its_process(cluster: Cluster, link: Link) -> None:
    kill(cluster.parts[link.role])
    link.cut()
    cluster.parts[link.role].start()


def _freeze_its_process(cluster: Cluster, link: Link) -> None:
    _freeze_part(cluster, link.role)
    _silence(cluster, link)


def _kill_postgres(cluster: Cluster, link: Link) -> None:
    kill(cluster.postgres)
    link.cut()
    cluster.postgres.start()


def _freeze_postgres(cluster: Cluster, link: Link | None = None) -> None:
    frozen = freeze(cluster.postgres)
    try:
        if link:
            link.resume()
        time.sleep(POSTGRES_PAUSE_SECONDS)
    finally:
        thaw(frozen)


def _at_commit(action: Callable[[Cluster, Link], None], moment: str, transaction: str) -> Fault:
    return lambda cluster, chance: action(cluster, _catch(cluster, transaction, moment))


def _freeze_part(cluster: Cluster, role: str) -> None:
    cluster.after(_pause_of(role), partial(thaw, freeze(cluster.parts[role])))


def _freeze_one_of(kind: str, cluster: Cluster, chance: Random) -> None:
    _freeze_part(cluster, chance.choice([role for role in cluster.parts if role.startswith(kind)]))


def _kill_any_process(cluster: Cluster, chance: Random) -> None:
    part = chance.choice(list(cluster.parts.values()))
    kill(part)
    part.start()


def _silence_every_connection(cluster: Cluster, chance: Random) -> None:
    """A failover. New connections work, and the old ones never answer again."""
    for link in cluster.tripwire.links.copy():
        link.silence()
        cluster.after(POSTGRES_PAUSE_SECONDS, link.lose)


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


_AT_ANY_COMMIT = {
    "cut": _cut,
    "silence": _silence,
    "kill -9": _kill_its_process,
    "freeze": _freeze_its_process,
}
FAULTS: dict[str, Fault] = {
    "kill -9 Postgres": _at_commit(_kill_postgres, "after", "a write"),
    "freeze Postgres": lambda cluster, chance: _freeze_postgres(cluster),
    "freeze Postgres as a write commits": _at_commit(_freeze_postgres, "before", "a write"),
    "restart Postgres": _restart_postgres,
    "silence every connection": _silence_every_connection,
    "stop Redis": _stop_redis,
    "wipe Redis": _wipe_redis,
    "kill -9 any process": _kill_any_process,
    **{f"freeze a {kind} process": partial(_freeze_one_of, kind) for kind in PAUSE_SECONDS},
    **{
        f"{verb} {moment} {transaction} commits": _at_commit(action, moment, transaction)
        for (verb, action), moment, transaction in product(
            _AT_ANY_COMMIT.items(), ["before", "after"], TRANSACTIONS
        )
    },
}


def draw_faults(chance: Random, count: int) -> list[str]:
    """Every kind comes once before any comes twice."""

    def shuffled() -> Iterator[str]:
        while True:
            yield from chance.sample(list(FAULTS), len(FAULTS))

    return list(islice(shuffled(), count))
