import base64
import json
from dataclasses import replace

import jsonschema_rs
import pytest

STATELESS = "2026-07-28"
HANDSHAKE = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
VERSION = "io.modelcontextprotocol/protocolVersion"
META = {VERSION: STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
MANIFEST = "orgrelay://connector/manifest"


def ask(acme, version, method, params=None, headers=None):
    params = params or {}
    if version == STATELESS:
        params = {"_meta": META, **params}
        name = params.get("name") or params.get("uri") or ""
        headers = {"Mcp-Method": method, "Mcp-Name": name, **(headers or {})}
    return replace(acme, version=version).rpc(method, params, headers)


def problem(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.parametrize(
    ("wanted", "agreed"), [*zip(HANDSHAKE, HANDSHAKE, strict=True), ("1999-01-01", "2025-11-25")]
)
def test_initialize_agrees_on_a_version(acme, wanted, agreed):
    result = ask(acme, "", "initialize", {"protocolVersion": wanted}).json()["result"]
    assert result["protocolVersion"] == agreed
    assert result["capabilities"] == {"tools": {}, "resources": {}}
    assert result["serverInfo"].keys() == {"name", "version"}


@pytest.mark.parametrize(
    ("version", "method"), [("", "initialize"), (STATELESS, "server/discover")]
)
def test_instructions_follow_the_tokens_terms(acme, version, method):
    plain = ask(acme, version, method).json()["result"]["instructions"]
    assert all(word in plain for word in ("next_cursor", "jobs.get", "as soon as it is called"))
    strict = acme.with_token(underscore_names=True, require_approval=True)
    told = ask(strict, version, method).json()["result"]["instructions"]
    assert "jobs_get" in told and "approval id" in told and "jobs.get" not in told


@pytest.mark.parametrize("request_id", [0, "a"])
def test_an_id_comes_back_as_sent(acme, request_id):
    response = acme.send("mcp", PING | {"id": request_id})
    assert response.json() == {"jsonrpc": "2.0", "id": request_id, "result": {}}


@pytest.mark.parametrize("message", [PING | {"id": None}, PING | {"jsonrpc": "1.0"}, 7, []])
def test_an_invalid_message_is_a_400(acme, message):
    assert problem(acme.send("mcp", message)) == (400, -32600)


def test_a_notification_is_accepted_with_no_body_and_runs_nothing(acme):
    message = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "probes.change"}}
    response = acme.send("mcp", message)
    assert (response.status_code, response.content, response.get("Content-Type")) == (
        202,
        b"",
        None,
    )
    assert acme.on_hand() == 1000
    assert replace(acme, token="wrong").send("mcp", message).status_code == 401


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_only_post_is_allowed(acme, method):
    response = acme.send("mcp", method=method)
    assert (response.status_code, response["Allow"]) == (405, "POST")


def test_batches_belong_to_one_revision_only(acme):
    batch = [PING, {"jsonrpc": "2.0", "method": "notifications/initialized"}, PING | {"id": 2}]
    assert [each["id"] for each in acme.send("mcp", batch).json()] == [1, 2]
    assert replace(acme, token="wrong").send("mcp", batch).status_code == 401
    for version in ("2025-06-18", "2025-11-25", STATELESS):
        assert problem(acme.send("mcp", batch, {"MCP-Protocol-Version": version})) == (400, -32600)


@pytest.mark.parametrize("version", [*HANDSHAKE, STATELESS])
def test_each_revision_words_failures_its_own_way(acme, version):
    assert problem(ask(acme, version, "tools/call", {"name": "no.such"})) == (200, -32602)
    unknown = problem(ask(acme, version, "resources/read", {"uri": "other://x"}))
    assert unknown[1] == (-32602 if version == STATELESS else -32002)
    assert problem(ask(acme, version, "prompts/list")) == (
        404 if version == STATELESS else 200,
        -32601,
    )
    invalid = ask(acme, version, "tools/call", {"name": "orders.get"}).json()
    if version < "2025-11-25":
        assert invalid["error"]["code"] == -32602
    else:
        assert invalid["result"]["isError"]
        assert invalid["result"]["structuredContent"]["error"]["code"] == "invalid_arguments"


@pytest.mark.parametrize("version", [*HANDSHAKE, STATELESS])
def test_a_result_comes_as_structure_and_as_text(acme, version):
    result = ask(acme, version, "tools/call", {"name": "orders.search"}).json()["result"]
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    assert ("resultType" in result) == (version == STATELESS)


def test_an_unsupported_version_is_told_which_are_supported(acme):
    response = ask(acme, "1999-01-01", "ping")
    assert problem(response) == (400, -32022)
    assert set(response.json()["error"]["data"]["supported"]) == {*HANDSHAKE, STATELESS}


@pytest.mark.parametrize(
    "method",
    [
        "server/discover",
        "tools/list",
        "resources/list",
        "resources/templates/list",
        "resources/read",
    ],
)
def test_stateless_results_are_complete_and_private(acme, method):
    result = ask(acme, STATELESS, method, {"uri": MANIFEST}).json()["result"]
    assert (result["resultType"], result["cacheScope"], result["ttlMs"]) == (
        "complete",
        "private",
        0,
    )
    assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"]
    assert "nextCursor" not in result


def test_stateless_requests_must_agree_with_their_headers(acme):
    def call(params=None, **headers):
        return ask(
            acme, STATELESS, "tools/call", {"name": "probes.echo", **(params or {})}, headers
        )

    assert problem(call({"_meta": {VERSION: STATELESS}})) == (400, -32602)
    for header in ("Mcp-Method", "Mcp-Name", "MCP-Protocol-Version"):
        assert problem(call(**{header: "other"})) == problem(call(**{header: ""})) == (400, -32020)
    encoded = f"=?base64?{base64.b64encode(b'probes.echo').decode()}?="
    assert call(**{"Mcp-Name": encoded}).status_code == 200
    assert problem(ask(acme, STATELESS, "ping")) == (404, -32601)


def test_listed_schemas_admit_errors_and_titles_are_plain_text(acme):
    tools = {tool["name"]: tool for tool in acme.rpc("tools/list").json()["result"]["tools"]}
    assert tools["orders.get"]["title"] == "Get an order"
    validator = jsonschema_rs.validator_for(tools["orders.get"]["outputSchema"])
    for order_no in ("SO-1001", "SO-0"):
        validator.validate(
            acme.call("orders.get", {"order_no": order_no}).raw["result"]["structuredContent"]
        )
    assert not validator.is_valid({})


def test_a_token_can_have_underscore_names(acme):
    plain = acme.with_token(underscore_names=True)
    names = [tool["name"] for tool in plain.rpc("tools/list").json()["result"]["tools"]]
    assert "orders_update_status" in names
    assert not any("." in name for name in names)
    assert plain.call("probes_change", key="k").result == acme.call("probes.change", key="k").result
    assert acme.call("probes_change").code == "unknown_tool"
