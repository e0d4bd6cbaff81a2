"""Calls whose arguments are JSON text, and whose answers are read without floats."""

import json
from decimal import Decimal

AMOUNT, NEIGHBOUR, SERIAL = "99999999999999.99", "99999999999999.98", 89860012345678901234


def exactly(text):
    return json.loads(text, parse_float=Decimal)


def call(connector, tool, arguments, key=""):
    if connector.transport == "rest":
        body = f'{{"arguments":{arguments}}}'.encode()
        return exactly(connector.send(f"tools/{tool}", body, {"Idempotency-Key": key}).content)
    meta = json.dumps({"orgrelay/idempotency_key": key})
    params = f'{{"name":"{tool}","arguments":{arguments},"_meta":{meta}}}'
    body = f'{{"jsonrpc":"2.0","id":{SERIAL},"method":"tools/call","params":{params}}}'.encode()
    answer = exactly(connector.send("mcp", body).content)
    assert answer["id"] == SERIAL
    if error := answer.get("error"):
        return {"error": {"code": error["data"]["code"], "message": error["message"]}}
    result = answer["result"]
    if not result["isError"]:
        assert exactly(result["content"][0]["text"]) == result["structuredContent"]
    return result["structuredContent"]
