"""One drill, from the first request to the evidence."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

from benchmarks.drill.clients import GIVE_UP_SECONDS, Clients
from benchmarks.drill.cluster import Cluster
from benchmarks.drill.faults import FAULTS
from benchmarks.drill.plan import Request, Tenant, job_sku, slug_of
from tests.fixtures.waiting import wait_until

CLIENTS = 8
SETTLE_SECONDS = 300
UNFINISHED = """
    SELECT 1 AS found FROM relayport_jobs_job WHERE status IN ('queued', 'running')
    UNION ALL SELECT 1 AS found FROM relayport_events_delivery WHERE status = 'pending'
    UNION ALL SELECT 1 AS found FROM relayport_audit_auditentry WHERE sequence IS NULL LIMIT 1
"""


def add_tenants(cluster: Cluster, numbers: range, jobs: int) -> list[Tenant]:
    slugs, skus = list(map(slug_of, numbers)), list(map(job_sku, range(jobs)))
    added = cluster.inside("add_tenants", slugs, cluster.receiver.url, skus)
    return [Tenant(**tenant) for tenant in added]


def send_under_faults(
    cluster: Cluster,
    plan: list[Request],
    faults: list[str],
    chance: Random,
    say: Callable[[str], None] = print,
) -> Counter[str]:
    """Each fault has its own share of the plan, so it strikes under load on any machine.

    Returns how often requests were sent again, by cause.
    """
    clients = Clients(list(cluster.urls.values()))
    sent = []
    with clients.http, ThreadPoolExecutor(CLIENTS) as pool:
        try:
            for number, fault in enumerate([None, *faults]):
                share = plan[len(sent) : (number + 1) * len(plan) // (len(faults) + 1)]
                sent += [pool.submit(clients.send, each, chance.getrandbits(32)) for each in share]
                if fault:
                    say(f"{clients.finished:>7,} answered; fault {number}: {fault}")
                    FAULTS[fault](cluster, chance)
                while (so_far := clients.finished) < len(sent) - CLIENTS:
                    wait_until(lambda: clients.finished > so_far, 2 * GIVE_UP_SECONDS, 0.01)
            for request in sent:
                request.result()
        finally:
            clients.stopping.set()
    return clients.retries


def settle(cluster: Cluster) -> None:
    """Wait for the workers and the sweeper. What they leave undone, the checks will name."""
    with suppress(AssertionError):
        wait_until(lambda: not cluster.sql(UNFINISHED), SETTLE_SECONDS, interval=0.5)
    if ended := [role for role, part in cluster.parts.items() if not part.running]:
        raise RuntimeError(f"{ended} ended unasked:\n{cluster.log.read_text()[-3000:]}")
