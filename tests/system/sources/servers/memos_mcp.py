"""An MCP server on the official SDK. Each bearer token has its own memos, kept in a file."""

import json
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

PORT, STORE = int(sys.argv[1]), Path(sys.argv[2])
server = MCPServer("memos")


def memos_of(context):
    token = context.request_context.request.headers["authorization"]
    return token, [row for row in map(json.loads, STORE.open()) if row.pop("owner") == token]


@server.tool(
    annotations=ToolAnnotations(read_only_hint=True),
    description=os.environ.get("LIST_DESCRIPTION", "List your memos."),
)
def list_memos(context: Context) -> dict[str, list[dict[str, str]]]:
    return {"memos": memos_of(context)[1]}


@server.tool()
def add_memo(context: Context, text: str) -> dict[str, str]:
    """Add a memo."""
    token, memos = memos_of(context)
    memo = {"id": f"m{len(memos)}", "text": text}
    with STORE.open("a") as file:
        print(json.dumps(memo | {"owner": token}), file=file)
    if text == "cut me off":
        os._exit(1)
    return memo


server.run("streamable-http", host="127.0.0.1", port=PORT)
