"""The fault drill: `uv run python -m benchmarks.drill`. Exits 1 if a promise was broken."""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

from django.conf import settings

from benchmarks.drill.checks import CHECKS, breaches
from benchmarks.drill.cluster import Cluster
from benchmarks.drill.evidence import Evidence, gather
from benchmarks.drill.faults import draw_faults
from benchmarks.drill.plan import Planner
from benchmarks.drill.running import add_tenants, send_under_faults, settle

BREACHES_SHOWN = 10

say = partial(print, flush=True)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="decides requests and faults")
    parser.add_argument("--writes", type=int, default=20_000, help="each with a key of its own")
    parser.add_argument("--jobs", type=int, default=200, help="writes that start a job")
    parser.add_argument("--faults", type=int, default=50, help="spread evenly over the writes")
    parser.add_argument("--tenants", type=int, default=4, help="who share the writes")
    parser.add_argument("--log", type=Path, help="keep the processes' warnings in this file")
    options = parser.parse_args()
    if not 2 <= options.tenants <= 99:
        parser.error("--tenants takes 2 to 99")
    if options.faults < 0 or not 2 * (options.faults + 1) <= options.jobs <= options.writes / 5:
        parser.error("each fault needs work to strike: allow 2 jobs a fault, and 5 writes a job")
    return options


def report_counts(evidence: list[Evidence], retries: Counter[str]) -> None:
    writes = [write for each in evidence for write in each.writes]
    jobs = [job for each in evidence for rows in each.jobs.values() for job in rows]
    events = sum(len({event["id"] for event in each.deliveries}) for each in evidence)
    counts = {
        "Writes acknowledged": sum(bool(write.result) for write in writes),
        "Writes refused": sum(bool(write.answers) and not write.result for write in writes),
        "Duplicates sent on purpose": sum(len(write.answers[1:]) for write in writes),
        **{f"Sent again after {cause}": count for cause, count in retries.most_common()},
        "Write jobs": len(jobs),
        "Jobs that took more than one attempt": sum(job.attempt > 1 for job in jobs),
        "Events delivered": events,
        "Deliveries repeated": sum(len(each.deliveries) for each in evidence) - events,
        "Audit entries": sum(len(rows) for each in evidence for rows in each.entries.values()),
    }
    for name, count in counts.items():
        say(f"{count:>7,} {name}")


def report_checks(evidence: list[Evidence]) -> bool:
    found = {each.tenant.slug: breaches(each) for each in evidence}
    for name in (check.__name__ for check in CHECKS):
        lines = [f"{slug}: {line}" for slug in found for line in found[slug].get(name, [])]
        say(f"{f'{len(lines)} FAILED' if lines else 'ok':>7} {name.replace('_', ' ')}")
        for line in lines[:BREACHES_SHOWN]:
            say(f"        {line}")
    return not any(found.values())


def main() -> None:
    options = read_options()
    settings.configure(USE_I18N=False)  # Enough to start Postgres and Redis.
    chance = Random(options.seed)
    with Cluster(log=options.log) as cluster:
        tenants = add_tenants(cluster, range(options.tenants), options.jobs)
        plan = Planner(chance, tenants).plan(options.writes, options.jobs)
        retries = send_under_faults(cluster, plan, draw_faults(chance, options.faults), chance, say)
        settle(cluster)
        evidence = gather(cluster, tenants, plan)
    report_counts(evidence, retries)
    sys.exit(0 if report_checks(evidence) and not retries["internal_error"] else 1)


if __name__ == "__main__":
    main()
