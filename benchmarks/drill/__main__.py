"""The fault drill: `uv run python -m benchmarks.drill`. Exits 1 if a promise was broken."""

import argparse
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

from django.conf import settings

from benchmarks.drill.checks import CHECKS, breaches
from benchmarks.drill.cluster import Cluster
from benchmarks.drill.evidence import Evidence, gather
from benchmarks.drill.faults import draw_faults
from benchmarks.drill.plan import CARELESS, CARELESS_READS, FATES, HELD, Planner
from benchmarks.drill.running import add_tenants, send_under_faults, settle

BREACHES_SHOWN = 10
WRITES_FOR_A_JOB, WRITES_FOR_A_CARELESS_CALL = 125, 50
WRITES_FOR_A_HELD_WRITE = 50
JOBS_FOR_A_FAULT = 4
STARTED = time.monotonic()


def say(line: str) -> None:
    print(line, flush=True)


def say_progress(line: str) -> None:
    minutes, seconds = divmod(round(time.monotonic() - STARTED), 60)
    say(f"{minutes:>3}:{seconds:02} {line}")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="decides requests and faults")
    parser.add_argument("--writes", type=int, default=100_000, help="each with an approval id")
    parser.add_argument("--faults", type=int, default=200, help="spread evenly over the writes")
    parser.add_argument("--tenants", type=int, default=4, help="who share the writes")
    parser.add_argument("--log", type=Path, help="keep the processes' warnings in this file")
    options = parser.parse_args()
    if not 2 <= options.tenants <= 99:
        parser.error("--tenants takes 2 to 99")
    options.jobs = max(options.writes // WRITES_FOR_A_JOB, JOBS_FOR_A_FAULT * (options.faults + 1))
    if options.faults < 0 or options.jobs > options.writes / 5:
        parser.error(f"each fault needs work to strike: allow it {5 * JOBS_FOR_A_FAULT} writes")
    # At least five rounds for each tenant, since a fault may lose some rounds' commit hooks.
    fewest = 5 * len(CARELESS) * options.tenants
    options.careless = max(options.writes // WRITES_FOR_A_CARELESS_CALL, fewest)
    options.held = max(options.writes // WRITES_FOR_A_HELD_WRITE, len(FATES) * options.tenants)
    return options


def report_counts(evidence: list[Evidence], retries: Counter[str]) -> None:
    writes = [write for each in evidence for write in each.writes]
    jobs = [job for each in evidence for rows in each.jobs.values() for job in rows]
    events = sum(len({event["id"] for event in each.deliveries}) for each in evidence)
    reads = [read for each in evidence for read in each.sent(*CARELESS_READS)]
    statuses = Counter(status for each in evidence for status in each.approvals.values())
    counts = {
        "Writes acknowledged": sum(bool(write.result) for write in writes),
        "Writes refused": sum(bool(write.answers) and not write.result for write in writes),
        "Duplicates sent on purpose": sum(len(write.answers[1:]) for write in writes),
        "Approvals repeated with no key or with others": sum(each.loose_keys for each in writes),
        "Calls of careless tools": sum(len(each.sent(*CARELESS)) for each in evidence),
        "Careless reads that ended in an error": sum(not read.result for read in reads),
        **{f"Sent again after {cause}": count for cause, count in retries.most_common()},
        "Held writes": sum(len(each.sent(HELD)) for each in evidence),
        **{f"Approvals that are {status}": count for status, count in statuses.most_common()},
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no process frozen.
    chance = Random(options.seed)
    with Cluster(log=options.log) as cluster:
        tenants = add_tenants(cluster, range(options.tenants), options.jobs)
        plan = Planner(chance, tenants).plan(
            options.writes, options.jobs, options.careless, options.held
        )
        faults = draw_faults(chance, options.faults)
        run = send_under_faults(cluster, plan, faults, chance, say_progress)
        say_progress("Waiting for the workers and the sweepers.")
        settle(cluster)
        say_progress("Gathering the evidence.")
        evidence = gather(cluster, tenants, plan)
    report_counts(evidence, run.retries)
    passed = report_checks(evidence)
    say_progress(f"{len(faults) - len(run.missed)} of {len(faults)} faults struck.")
    sys.exit(0 if passed and not run.missed else 1)


if __name__ == "__main__":
    main()
