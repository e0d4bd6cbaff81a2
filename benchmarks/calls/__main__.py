"""Run `uv run --group benchmarks python -m benchmarks.calls` on an idle machine that has wrk."""

import argparse
import shutil
from importlib.metadata import version

from benchmarks.calls import fairness, report, soak, speed
from benchmarks.calls.stage import Stage
from benchmarks.measuring import machine

PARTS = ("peers", "members", "scale", "fairness", "soak")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=6, help="of one server's turn in a round")
    parser.add_argument("--tenants", type=int, default=5000, help="at scale")
    parser.add_argument("--history", type=int, default=2_000_000, help="entries and keys at scale")
    parser.add_argument("--fairness-seconds", type=int, default=60)
    parser.add_argument("--soak-seconds", type=int, default=600)
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is not installed")

    results, bars, turns = [], {}, (options.rounds, options.seconds)
    with Stage(tenants=100, orders=1000) as stage:
        postgres = stage.value("SHOW server_version").split()[0]
        if "peers" in options.only:
            results, bars = speed.against_peers(stage, *turns)
        if "members" in options.only:
            results.append(speed.of_members(stage, *turns))
        if "scale" in options.only:
            size = {"tenants": options.tenants, "history": options.history}
            with Stage(orders=100, longest=20 * speed.PAGES, **size) as large:
                results += speed.at_scale(stage, large, *turns)
        if "soak" in options.only:
            results += soak.soak(stage, options.soak_seconds)
    if "fairness" in options.only:
        for tenants in (fairness.TENANTS // 3, fairness.TENANTS):
            # A stage of its own, so that the flooder starts with its whole allowance.
            with Stage(tenants=fairness.HANGING_TENANT, orders=1000) as stage:
                results += fairness.under_pressure(stage, tenants, options.fairness_seconds)

    print(f"{machine()}, Postgres {postgres}, mcp {version('mcp')}, fastmcp {version('fastmcp')}")
    report.print_table(results)
    if bars:
        print(f"\nCalls a second\n{report.chart(bars)}")


if __name__ == "__main__":
    main()
