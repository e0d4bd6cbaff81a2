"""Makes the calls given on standard input with version 2 of the official Python client."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(mode, url, token, manifest_uri, calls):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        return {
            "version": client.protocol_version,
            "tools": (await client.list_tools()).tools,
            "resources": (await client.list_resources()).resources,
            "manifest": await client.read_resource(manifest_uri),
            "results": [
                await client.call_tool(call["name"], call["arguments"], meta=call.get("_meta"))
                for call in calls
            ],
        }


seen = asyncio.run(main(sys.argv[1], **json.load(sys.stdin)))
print(json.dumps(seen, default=lambda model: model.model_dump(mode="json", by_alias=True)))
