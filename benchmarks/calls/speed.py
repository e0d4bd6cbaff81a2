"""Throughput, as the median of per-round ratios, because the machine's own speed drifts."""

import time
from functools import partial
from statistics import median

from benchmarks.calls.report import Result

WARM_UP_SECONDS = 2
# Name, tool in SQL, the sample ERP's tool, and the target of the first against the SDK.
WORKLOADS = [
    ("R", "bench.orders", "orders.search", 1.3),
    ("W", "bench.adjust", "inventory.adjust", 1.5),
]
PAGES = 500


def interleaved(contestants, rounds, seconds):
    for run in contestants.values():
        run(WARM_UP_SECONDS)
    rates = {name: [] for name in contestants}
    for round_number in range(rounds):
        for name in list(contestants)[:: -1 if round_number % 2 else 1]:
            rates[name].append(contestants[name](seconds))
    return rates


def ratio(measure, rates, ours, theirs, at_least=None):
    ratios = [a / b for a, b in zip(rates[ours], rates[theirs], strict=True)]
    detail = f"{median(rates[ours]):.0f} to {median(rates[theirs]):.0f} calls/s"
    detail += f"; rounds {min(ratios):.2f} to {max(ratios):.2f}"
    return Result(measure, median(ratios), "×", detail, at_least and ("at least", at_least))


def against_peers(stage, rounds, seconds):
    """Returns the results, and each server's calls a second for the chart."""
    results, bars = [], {}
    with stage.peer("sdk") as sdk, stage.peer("fastmcp") as fastmcp:
        for name, sql_tool, orm_tool, target in WORKLOADS:
            load = partial(stage.calls_a_second, sql_tool)
            contestants = {
                "Relayport over REST": partial(load, transport="rest"),
                "Relayport": load,
                "official SDK": partial(load, peer=sdk),
                "Relayport on the ORM": partial(stage.calls_a_second, orm_tool),
                "FastMCP": partial(load, peer=fastmcp),
                "pgbench": partial(stage.pgbench, sql_tool),
            }
            rates = interleaved(contestants, rounds, seconds)
            for measure, *comparison in [
                ("in SQL, against the SDK", "Relayport", "official SDK", target),
                (f"as `{orm_tool}`, against the SDK", "Relayport on the ORM", "official SDK", 0.9),
                ("in SQL, against FastMCP", "Relayport", "FastMCP"),
                ("in SQL, against pgbench", "Relayport", "pgbench"),
                ("over REST, against MCP", "Relayport over REST", "Relayport", 0.85),
            ]:
                results.append(ratio(f"{name} {measure}", rates, *comparison))
            del rates["pgbench"]
            bars |= {f"{name}  {server}": median(each) for server, each in rates.items()}
    return results, bars


def of_members(stage, rounds, seconds):
    load = partial(stage.calls_a_second, "bench.orders")
    rates = interleaved({"member": partial(load, as_member=True), "static": load}, rounds, seconds)
    return ratio("R by a member, against a static token", rates, "member", "static", 0.95)


def at_scale(small, large, rounds, seconds):
    for name, tool, *_rest in WORKLOADS:
        contestants = {stage: partial(stage.calls_a_second, tool) for stage in (large, small)}
        rates = interleaved(contestants, rounds, seconds)
        measure = f"{name} over {large.tenants:,} tenants, against {small.tenants}"
        yield ratio(measure, rates, large, small, 0.85)
    yield deep_page(large)


def deep_page(stage):
    def fetch(cursor):
        began = time.perf_counter()
        response = stage.http.post(
            "/t/sample-1/tools/orders.search",
            json={"arguments": {"cursor": cursor}},
            headers={"Authorization": f"Bearer {stage.prefix}1"},
        )
        assert len(response.json()["items"]) == 20
        return response.json()["next_cursor"], (time.perf_counter() - began) * 1000

    cursor = None
    for _page in range(1, PAGES):
        cursor = fetch(cursor)[0]
    pairs = [(fetch(cursor)[1], fetch(None)[1]) for _ in range(200)]
    deep, first = (median(times) for times in zip(*pairs, strict=True))
    return Result(
        f"Time of page {PAGES}, against page 1", deep / first, "×", f"{deep:.1f} to {first:.1f} ms"
    )
