"""The official MCP clients, each in a process of its own. One that raises exits with an error."""

import json
import subprocess
import sys
from uuid import uuid4

import pytest

from relayport_tools.contract import MANIFEST_URI
from tests.fixtures.official_clients import PROGRAMS
from tests.fixtures.programs import program

PYTHON_1 = ["uv", "run", "--quiet", "--isolated", "--no-project", "--with=mcp==1.30.0", "python"]
CLIENTS = {
    "Python 1": ([*PYTHON_1, "python_1.py"], "2025-11-25"),
    "Python 2": ([sys.executable, "python_2.py", "auto"], "2026-07-28"),
    "Python 2 with a handshake": ([sys.executable, "python_2.py", "legacy"], "2025-11-25"),
    "TypeScript 1": (["node", "typescript.js", "1"], "2025-11-25"),
    "TypeScript 2": (["node", "typescript.js", "2", "auto"], "2026-07-28"),
    "TypeScript 2 with a handshake": (["node", "typescript.js", "2", "legacy"], "2025-11-25"),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_lists_reads_calls_and_takes_errors_as_results(erp, client, request):
    command, version = CLIENTS[client]
    if command[0] != sys.executable:
        program(command[0])
    write = {
        "name": "inventory.adjust",
        "arguments": {"sku": "TEST-1", "delta": 1, "reason": "盘点"},
        "_meta": {"orgrelay/idempotency_key": str(uuid4())},
    }
    calls = [
        {"name": "orders.search", "arguments": {"customer": "上海", "limit": 2}},
        write,
        write,
        {
            "name": "orders.update_status",
            "arguments": {"order_no": "SO-1002", "status": "cancelled"},
        },
        {"name": "orders.get", "arguments": {"order_no": 5.5}},
    ]
    asked = {"token": erp.token, "manifest_uri": MANIFEST_URI, "calls": calls}
    on_hand = erp.on_hand()

    ran = subprocess.run(
        command,
        input=json.dumps({"url": f"{erp.url}/t/{erp.slug}/mcp", **asked}),
        cwd=request.getfixturevalue("node_folder") if command[0] == "node" else PROGRAMS,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    assert seen["version"] == version
    assert [tool["name"] for tool in seen["tools"]] == erp.tool_names()
    assert [resource["uri"] for resource in seen["resources"]] == [MANIFEST_URI]
    assert json.loads(seen["manifest"]["contents"][0]["text"]) == erp.manifest().result
    assert [result["isError"] for result in seen["results"]] == [False, False, False, True, True]
    page, written, replayed, refused, unfit = (r["structuredContent"] for r in seen["results"])
    assert [order["customer"][:2] for order in page["items"]] == ["上海", "上海"]
    assert written == replayed and written["on_hand"] == erp.on_hand() == on_hand + 1
    assert (refused["error"]["code"], unfit["error"]["code"]) == ("conflict", "invalid_arguments")
