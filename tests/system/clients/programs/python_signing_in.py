"""Signs in with the official Python client's own OAuth flow, knowing only the MCP URL.

It prints one line of JSON for a page to open, and for the result of each call on standard input.
"""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth


def say(**message):
    print(json.dumps(message), flush=True)


async def open_url(url):
    say(open=url)


async def main(url):
    async with Client(url, auth=BrowserAuth("Sample client", open_url=open_url)) as client:
        say(tools=[tool.name for tool in (await client.list_tools()).tools])
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await client.call_tool(**json.loads(line))
            say(result=result.model_dump(mode="json", by_alias=True))


asyncio.run(main(sys.argv[1]))
