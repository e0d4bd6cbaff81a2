"""The read and write workloads on a bare MCP server.

Run it with `python -m benchmarks.calls.peers sdk|fastmcp PORT`.

Raw SQL on an async pool under uvicorn with uvloop; no row security, rate limit, logs or metrics.
"""

import json
import os
import socket
import sys
from hashlib import sha256
from typing import Any

import fastmcp
import uvicorn
import uvloop
from fastmcp.server.dependencies import get_http_request
from mcp.server.mcpserver import Context, MCPServer
from psycopg_pool import AsyncConnectionPool

from benchmarks.calls import statements

pool = AsyncConnectionPool(
    os.environ["DATABASE_URL"], min_size=8, max_size=16, kwargs={"autocommit": True}, open=False
)


async def caller(connection, headers, meta, tool, arguments):
    secret = headers["authorization"].removeprefix("Bearer ")
    found = await connection.execute(
        statements.TOKEN, {"hash": sha256(secret.encode()).hexdigest()}
    )
    return {
        "tenant": (await found.fetchone())[0],
        "tool": tool,
        "actor": json.dumps(meta["orgrelay/actor"]),
        "approval": meta.get("orgrelay/approval_id"),
        "key": meta.get("orgrelay/idempotency_key"),
        "arguments": json.dumps(arguments),
        **arguments,
    }


async def read(headers, meta, **arguments):
    async with pool.connection() as connection:
        call = await caller(connection, headers, meta, "bench.orders", arguments)
        rows = await (await connection.execute(statements.ORDERS, call)).fetchall()
        await connection.execute(statements.AUDIT, call)
    return statements.order_page(rows)


async def write(headers, meta, **arguments):
    async with pool.connection() as connection:
        call = await caller(connection, headers, meta, "bench.adjust", arguments)
        async with connection.transaction():
            if not (await connection.execute(statements.CLAIM, call)).rowcount:
                raise ValueError("The key was used before.")
            [on_hand] = await (await connection.execute(statements.ADJUST, call)).fetchone()
            result = statements.adjusted(call["sku"], on_hand)
            call["result"] = json.dumps(result)
            for statement in (statements.AUDIT, statements.OUTBOX, statements.STORE):
                await connection.execute(statement, call)
    return result


def sdk_app():
    server = MCPServer("peer", log_level="WARNING")

    @server.tool(name="bench.orders")
    async def orders(ctx: Context, limit: int = 20) -> dict[str, Any]:
        return await read(ctx.headers, ctx.request_context.meta, limit=limit)

    @server.tool(name="bench.adjust")
    async def adjust(ctx: Context, sku: str, delta: int, reason: str) -> dict[str, Any]:
        meta = ctx.request_context.meta
        return await write(ctx.headers, meta, sku=sku, delta=delta, reason=reason)

    return server.streamable_http_app(json_response=True, stateless_http=True)


def fastmcp_app():
    server = fastmcp.FastMCP("peer")

    @server.tool(name="bench.orders")
    async def orders(ctx: fastmcp.Context, limit: int = 20) -> dict[str, Any]:
        return await read(get_http_request().headers, ctx.request_context.meta, limit=limit)

    @server.tool(name="bench.adjust")
    async def adjust(ctx: fastmcp.Context, sku: str, delta: int, reason: str) -> dict[str, Any]:
        headers, meta = get_http_request().headers, ctx.request_context.meta
        return await write(headers, meta, sku=sku, delta=delta, reason=reason)

    return server.http_app(json_response=True, stateless_http=True)


async def serve(name, port):
    app = {"sdk": sdk_app, "fastmcp": fastmcp_app}[name]()
    config = uvicorn.Config(app, http="httptools", log_level="warning", access_log=False)
    async with pool:
        # Each process listens for itself: with `--workers 2`, one of them can stay idle.
        listener = socket.create_server(("127.0.0.1", port), reuse_port=True)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2])))
