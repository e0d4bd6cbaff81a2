"""The read (R) and write (W) workloads as SQL tools, a tool whose upstream hangs, and fillers."""

import socket
from typing import Any

from django.db import connection

from benchmarks.calls import statements
from relayport.sdk import Call, Toolset, UpstreamError

bench = Toolset("bench", events=["bench.adjusted"])
FILLERS = 100


@bench.read
def orders(call: Call, limit: int = 20) -> dict[str, Any]:
    """The newest 20 orders."""
    with connection.cursor() as cursor:
        cursor.execute(statements.ORDERS, {"tenant": call.tenant.pk})
        return statements.order_page(cursor.fetchall())


@bench.write
def adjust(call: Call, sku: str, delta: int, reason: str) -> dict[str, Any]:
    """Adjust the stock of one SKU."""
    with connection.cursor() as cursor:
        cursor.execute(statements.ADJUST, {"tenant": call.tenant.pk, "sku": sku, "delta": delta})
        result = statements.adjusted(sku, cursor.fetchone()[0])
    call.emit("bench.adjusted", result)
    return result


@bench.read(external=True)
def hang(call: Call, port: int) -> dict[str, Any]:
    """Wait for a loopback server that never answers."""
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=15) as upstream:
            return {"answer": upstream.recv(1).hex()}
    except TimeoutError:
        raise UpstreamError("The upstream did not answer.") from None


for number in range(FILLERS):
    bench.read(name=f"filler_{number}")(orders)
