"""One table of what an upstream answers and what that means, over all four kinds of tool."""

import json
from datetime import timedelta
from typing import NamedTuple

import pytest
from django.db.models import F

from relayport_tools.models import IdempotencyKey
from relayport_tools.sources.importing.changes import update_source
from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.fetching import Fetched
from relayport_tools.sources.importing.imports import import_source
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import answer, hang_up
from tests.tools.sources.shop import connect, data

SDL = b"""
    type Widget { id: ID! }
    type Problem { field: String, message: String }
    type Made { widget: Widget, userErrors: [Problem!]! }
    type Query { widget(id: ID!): Widget }
    type Mutation { gadgetCreate(name: String!): Made }
"""
MCP_TOOL = {
    "name": "add_memo",
    "description": "Add a memo.",
    "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}},
}
DONE, REFUSED, FREE, HELD = "done", "refused", "not carried out", "unknown"


def graphql_error(message, code=None, path=("gadgetCreate",), status=200):
    error = {"message": message, "extensions": {"code": code}} | ({"path": path} if path else {})
    return data({"errors": [error]} | ({"data": {"gadgetCreate": None}} if path else {}), status)


def rpc(**member):
    return lambda handler: data({"jsonrpc": "2.0", "id": handler.received.json()["id"], **member})(
        handler
    )


def rpc_error(code, message):
    return rpc(error={"code": code, "message": message})


def mcp_result(text, **more):
    return rpc(result={"content": [{"type": "text", "text": text}], **more})


def is_error(text):
    return mcp_result(text, isError=True)


class Upstream(NamedTuple):
    call: object
    times_sent: object


@pytest.fixture
def arrange(acme, source, receiver, tmp_path):
    """A write of the given kind, whose upstream answers each time with `reply`."""
    sent = []

    def imported(name, document):
        made = import_source(TESTER, name, Fetched(document), Choices(include=["*"])).source
        connect(acme, made, receiver.url, fixed_arguments={})
        return next(tool.name for tool in made.tools.all() if tool.operation.access == "write")

    def arrange(kind, reply):
        def respond(handler):
            method = handler.received.json().get("method") if kind == "mcp" else "tools/call"
            if method == "tools/call":
                sent.append(handler.received)
                return reply(handler)
            server = {"name": "memos", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": server}
            return {
                "initialize": rpc(result=hello),
                "tools/list": rpc(result={"tools": [MCP_TOOL]}),
                "notifications/initialized": answer(202),
            }.get(method, rpc_error(-32601, "Method not found"))(handler)

        receiver.default, arguments = respond, {"name": "Cog"}
        if kind == "python":
            marks = tmp_path / "marks"
            arguments = {"mark": str(marks), "fail": reply}
            return Upstream(
                lambda: acme.call("probes.send", arguments, key="k"),
                lambda: len(marks.read_text().splitlines()),
            )
        if kind == "openapi":
            connect(acme, source, receiver.url)
            tool = "widgets.create"
        else:
            listing = json.dumps({"tools": [MCP_TOOL]}).encode()
            tool = imported(kind, SDL if kind == "graphql" else listing)
        return Upstream(lambda: acme.call(tool, arguments, key="k"), lambda: len(sent))

    return arrange


OUT_OF_STOCK = {"success": False, "message": "Out of stock"}
FAULT = {"Fault": {"Error": [{"Message": "Stale Object Error", "code": "5010"}], "type": "Fault"}}
PAYLOAD = {"widget": None, "userErrors": [{"field": "name", "message": "is taken"}]}
IN_USE = {"error": {"code": "idempotency_key_in_use", "message": "Another request has this key."}}
ZOD_CRASH = '[{"code": "invalid_type", "path": ["id"], "message": "Required"}]'
TS_INPUT = "MCP error -32602: Input validation error: Invalid arguments for tool add_memo: name"
PY_INPUT = "Error executing tool add_memo: 1 validation error for add_memoArguments\nname"

TABLE = [
    # kind, reply, verdict, code, words in the answer
    ("python", "", DONE, None, ""),
    ("python", "not_found", REFUSED, "not_found", "Told to fail"),
    ("python", "rate_limited", FREE, "rate_limited", "Told to fail"),
    ("python", "upstream_error", HELD, "upstream_error", "Told to fail"),
    ("python", "internal_error", HELD, "upstream_error", ""),
    ("openapi", data({"id": "w1"}, 201), DONE, None, ""),
    ("openapi", data({"code": 0, "msg": "ok"}), DONE, None, ""),
    ("openapi", data(OUT_OF_STOCK), REFUSED, "conflict", "Out of stock"),
    ("openapi", data({"errcode": 4001, "errmsg": "bad sku"}), REFUSED, "invalid_arguments", "sku"),
    ("openapi", data(FAULT), REFUSED, "invalid_arguments", "Stale Object Error"),
    ("openapi", data({"ok": False, "error": "Too many requests"}), REFUSED, "conflict", "Too many"),
    ("openapi", data({"message": "Too many requests"}, 400), REFUSED, "invalid_arguments", "Too"),
    ("openapi", data({}, 403, X_RateLimit_Remaining="9"), REFUSED, "forbidden", "403"),
    ("openapi", data({}, 403, X_RateLimit_Remaining="0"), FREE, "rate_limited", ""),
    ("openapi", data({}, 401), FREE, "conflict", "credential"),
    ("openapi", data({}, 308, Location="https://new.example/v2?key=k"), FREE, "conflict", "e/v2 "),
    ("openapi", data({}, 303, Location="/done"), HELD, "conflict", "/done"),
    ("openapi", data(IN_USE, 409), HELD, "conflict", "Another request"),
    ("openapi", data({"errcode": -1, "errmsg": "system busy"}), HELD, "conflict", "system busy"),
    ("openapi", data({"id": 7} | OUT_OF_STOCK), HELD, "conflict", "Out of stock"),
    ("openapi", data(OUT_OF_STOCK, 500), HELD, "upstream_error", "500"),
    ("openapi", hang_up, HELD, "upstream_error", ""),
    ("graphql", data({"data": {"gadgetCreate": {"widget": {"id": "1"}}}}), DONE, None, ""),
    (
        "graphql",
        data({"data": {"gadgetCreate": PAYLOAD}}),
        REFUSED,
        "invalid_arguments",
        "name: is",
    ),
    ("graphql", graphql_error("Gone", "NOT_FOUND"), REFUSED, "not_found", "Gone"),
    ("graphql", graphql_error("No field", path=(), status=400), FREE, "invalid_arguments", "field"),
    ("graphql", graphql_error("Throttled", "THROTTLED", path=()), FREE, "rate_limited", ""),
    ("graphql", data({}, 429), FREE, "rate_limited", ""),
    ("graphql", data({}, 404), FREE, "conflict", "base URL"),
    ("graphql", graphql_error("Mail provider: Too Many Requests"), HELD, "conflict", "Mail"),
    ("graphql", graphql_error("Mail provider: Unauthorized"), HELD, "conflict", "Mail"),
    ("graphql", graphql_error("Template not found"), HELD, "conflict", "Template"),
    ("graphql", graphql_error("No", "FORBIDDEN", ("gadgetCreate", "widget")), HELD, "conflict", ""),
    ("graphql", graphql_error("No stock", "INTERNAL_SERVER_ERROR"), HELD, "conflict", "No stock"),
    ("mcp", mcp_result('{"id": "m1"}'), DONE, None, ""),
    ("mcp", mcp_result(json.dumps(OUT_OF_STOCK)), REFUSED, "conflict", "Out of stock"),
    (
        "mcp",
        is_error('{"error": {"code": "not_found", "message": "Gone"}}'),
        REFUSED,
        "not_found",
        "",
    ),
    ("mcp", is_error(TS_INPUT), REFUSED, "invalid_arguments", "name"),
    ("mcp", is_error(PY_INPUT), REFUSED, "invalid_arguments", "name"),
    ("mcp", is_error("1 validation error for call[add_memo]\nx"), REFUSED, "invalid_arguments", ""),
    ("mcp", rpc_error(-32602, "Bad name"), REFUSED, "invalid_arguments", "Bad name"),
    ("mcp", rpc_error(-32601, "No such method"), FREE, "conflict", "No such method"),
    ("mcp", data({}, 401), FREE, "conflict", "credential"),
    ("mcp", data({}, 429), FREE, "rate_limited", ""),
    ("mcp", is_error(ZOD_CRASH), HELD, "conflict", "Required"),
    ("mcp", is_error("Cannot read properties of undefined"), HELD, "conflict", "Cannot read"),
    (
        "mcp",
        is_error("Error calling tool 'add_memo': invalid literal"),
        HELD,
        "conflict",
        "literal",
    ),
    ("mcp", is_error("Error executing tool add_memo"), HELD, "conflict", "Error executing"),
    ("mcp", is_error(PY_INPUT.replace("add_memoArguments", "Mail")), HELD, "conflict", "Mail"),
    ("mcp", rpc_error(-32602, "Output validation error: id"), HELD, "conflict", "Output"),
    ("mcp", rpc_error(-32000, "Disk quota reached"), HELD, "conflict", "Disk quota reached"),
    ("mcp", rpc_error(-32603, "Internal error"), HELD, "upstream_error", "Internal error"),
    ("mcp", hang_up, HELD, "upstream_error", ""),
]


@pytest.mark.parametrize(
    ("kind", "reply", "verdict", "code", "words"),
    TABLE,
    ids=[f"{number} {row[0]} {row[2]}" for number, row in enumerate(TABLE)],
)
def test_the_verdict(arrange, kind, reply, verdict, code, words):
    upstream = arrange(kind, reply)
    first, again = upstream.call(), upstream.call()

    assert (first.code, words in first.message) == (code, True), first.message
    assert ("may have been carried out" in first.message) == (verdict == HELD)
    assert IdempotencyKey.objects.unknown().count() == (verdict == HELD)
    assert upstream.times_sent() == (2 if verdict == FREE else 1)
    if verdict == HELD:
        assert (again.code, "may have been carried out" in again.message) == ("conflict", True)
    else:
        assert again.raw == first.raw


@pytest.mark.parametrize("error", [data(IN_USE, 409), data({}, 422), data({}, 429), data({}, 401)])
def test_a_resends_error_settles_nothing(acme, source, upstream, error):
    update_source(TESTER, source, idempotency_header="Idempotency-Key")
    upstream.script, upstream.default = [hang_up, error], data({"id": "w1"})

    def create():
        return acme.call("widgets.create", {"name": "Cog"}, key="k")

    assert [create().code, create().code, IdempotencyKey.objects.unknown().count()] == [
        "upstream_error",
        "conflict",
        1,
    ]
    assert (create()["id"], IdempotencyKey.objects.unknown().count()) == ("w1", 0)


def test_a_held_write_is_resent_only_soon_after_its_first_attempt(acme, source, upstream):
    update_source(TESTER, source, idempotency_header="Idempotency-Key")
    upstream.default = hang_up
    for seconds, sent in ((0, 1), (200, 2), (101, 2)):
        IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(seconds=seconds))
        acme.call("widgets.create", {"name": "Cog"}, key="k")
        assert len(upstream.requests) == sent


def test_an_embedded_text_resource_is_kept(arrange):
    resource = {"uri": "memo://1", "mimeType": "text/plain", "text": "Buy cogs"}
    reply = rpc(result={"content": [{"type": "resource", "resource": resource}]})
    assert arrange("mcp", reply).call()["result"]["text"] == "Buy cogs"
