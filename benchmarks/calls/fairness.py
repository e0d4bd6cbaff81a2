"""Well-behaved tenants at a fixed arrival rate, while one floods and another's upstream hangs."""

import asyncio
import json
import random
import socket
import time
from collections import Counter
from contextlib import closing
from statistics import median, quantiles

import uvloop

from benchmarks.calls.report import Result
from benchmarks.calls.speed import WARM_UP_SECONDS
from benchmarks.calls.stage import counts_of

TENANTS, CALLS_A_MINUTE, WRITE_SHARE = 150, 120, 0.2
FLOODING_TENANT, FLOOD_CONNECTIONS, DEFAULT_LIMIT = TENANTS + 1, 64, 600
HANGING_TENANT, HANGING_CALLS_A_SECOND = TENANTS + 2, 10
CALLER_TIMEOUT_SECONDS = 20


async def call(stage, tenant, tool, arguments, due):
    """Timed from when the call was due, so that a slow server cannot hide its queue."""
    meta = {"orgrelay/idempotency_key": f"{tenant}-{due}", "orgrelay/approval_id": f"apr-{due}"}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    request = (
        f"POST /t/sample-{tenant}/mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n"
        f"Authorization: Bearer {stage.prefix}{tenant}\r\nMCP-Protocol-Version: 2025-06-18\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    try:
        # Bare sockets, since an HTTP client would use up much of the two cores itself.
        async with asyncio.timeout(CALLER_TIMEOUT_SECONDS):
            reader, writer = await asyncio.open_connection("127.0.0.1", stage.port)
            with closing(writer):
                writer.write(request)
                reply = await reader.read()
        outcome = "ok" if b'"isError":false' in reply else f"failed with {reply[9:12].decode()}"
    except OSError:
        outcome = "unanswered"
    return outcome, (time.monotonic() - due) * 1000


async def arrivals(stage, per_second, seconds, next_call):
    began, calls = time.monotonic(), []
    for number in range(int(per_second * seconds)):
        due = began + number / per_second
        await asyncio.sleep(due - time.monotonic())
        calls.append(asyncio.create_task(call(stage, *next_call(number), due)))
    return await asyncio.gather(*calls)


async def crowd(stage, tenants, seconds, silent_port):
    rng = random.Random(1)

    def usual(number):
        if rng.random() < WRITE_SHARE:
            arguments = {"sku": f"SKU-{rng.randint(1, 10)}", "delta": 1, "reason": "Counted"}
            return 1 + number % tenants, "inventory.adjust", arguments
        return 1 + number % tenants, "orders.search", {}

    hanging = HANGING_TENANT, "bench.hang", {"port": silent_port}
    return await asyncio.gather(
        arrivals(stage, tenants * CALLS_A_MINUTE / 60, seconds, usual),
        arrivals(stage, HANGING_CALLS_A_SECOND, seconds, lambda number: hanging),
    )


def under_pressure(stage, tenants, seconds):
    for tool in ("orders.search", "inventory.adjust"):
        stage.calls_a_second(tool, WARM_UP_SECONDS)
    stage.sql("UPDATE relayport_tenants_token SET rate_limit_per_minute = %s", [DEFAULT_LIMIT])
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as silent:
        flood = stage.start_load(
            "orders.search",
            seconds,
            tenants=(FLOODING_TENANT, FLOODING_TENANT),
            connections=FLOOD_CONNECTIONS,
        )
        usual, _hanging = uvloop.run(crowd(stage, tenants, seconds, silent.getsockname()[1]))
    flooded = counts_of(flood)

    outcomes = Counter(outcome for outcome, _time in usual)
    times = [milliseconds for _outcome, milliseconds in usual]
    flood_rate = (flooded.good + flooded.refused) / flooded.seconds
    detail = f"p50 {median(times):.0f} ms; the flood made {flood_rate:.0f} calls/s"
    who = f"{tenants} tenants beside a flood and a hung upstream"
    yield Result(f"{who}: p95", quantiles(times, n=20)[-1], "ms", detail, ("under", 100))
    yield Result(f"{who}: slowest", max(times), "ms", "", ("under", 5000))
    detail = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
    yield Result(f"{who}: failures", len(usual) - outcomes["ok"], "", detail, ("at most", 0))
