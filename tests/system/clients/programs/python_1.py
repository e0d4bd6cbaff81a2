"""Makes the calls given on standard input with version 1 of the official Python client."""

import asyncio
import json
import sys

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


async def main(url, token, manifest_uri, calls):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as (reader, writer, _session_id),
        ClientSession(reader, writer) as client,
    ):
        started = await client.initialize()
        return {
            "version": started.protocolVersion,
            "tools": (await client.list_tools()).tools,
            "resources": (await client.list_resources()).resources,
            "manifest": await client.read_resource(manifest_uri),
            "results": [
                await client.call_tool(call["name"], call["arguments"], meta=call.get("_meta"))
                for call in calls
            ],
        }


seen = asyncio.run(main(**json.load(sys.stdin)))
print(json.dumps(seen, default=lambda model: model.model_dump(mode="json", by_alias=True)))
