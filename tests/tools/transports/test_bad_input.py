import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import MANAGER


def send_raw(connector, arguments, **options):
    """A call to probes.echo whose arguments are the given JSON text."""
    if connector.transport == "rest":
        return connector.send("tools/probes.echo", b'{"arguments":%s}' % arguments, **options)
    params = b'{"name":"probes.echo","arguments":%s}' % arguments
    body = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}' % params
    return connector.send("mcp", body, **options)


@pytest.mark.parametrize(
    ("method", "path"),
    [("POST", "mcp"), ("POST", "tools/probes.echo"), ("GET", "manifest"), ("GET", "openapi.json")],
)
@pytest.mark.parametrize("slash", ["", "/"])
def test_routes_answer_with_or_without_a_slash(acme, method, path, slash):
    body = {"jsonrpc": "2.0", "id": 1, "method": "ping"} if path == "mcp" else None
    assert acme.send(path + slash, body, method=method).status_code == 200


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "tools/orders.get", 405),
        ("PUT", "manifest", 405),
        ("GET", "", 404),
        ("POST", "a/b", 404),
    ],
)
def test_a_wrong_route_or_method_is_answered_in_json(acme, method, path, status):
    response = acme.send(path, method=method)
    assert (response.status_code, bool(response.json()["error"]["message"])) == (status, True)


@pytest.mark.parametrize("accept", [{}, {"Accept": "application/json"}, {"Accept": "*/*"}])
def test_any_accept_header_is_served(connector, accept):
    assert send_raw(connector, b"null", headers=accept).status_code == 200


def test_arguments_may_be_left_out(acme):
    assert acme.send("tools/probes.echo", {}).json()["count"] == 0
    assert not acme.rpc("tools/call", {"name": "probes.echo"}).json()["result"]["isError"]


@pytest.mark.parametrize(
    ("field", "sent", "read"),
    [
        ("count", "20", 20),
        ("count", 20.0, 20),
        ("count", None, 0),
        ("flag", "true", True),
        ("text", 7, "7"),
    ],
)
def test_what_loses_nothing_is_converted(connector, field, sent, read):
    assert connector.call("probes.echo", {field: sent})[field] == read


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        ("count", 20.5),
        ("count", "20.5"),
        ("count", True),
        ("count", 1e30),
        ("flag", 1),
        ("day", 0),
        ("day", "86400"),
        ("day", "09/11/2026"),
        ("text", ["a"]),
        ("text", "a\0"),
        ("amount", "NaN"),
        ("txet", "a"),
    ],
)
def test_anything_else_is_refused_by_field(connector, field, sent):
    answer = connector.call("probes.echo", {field: sent})
    assert (answer.code, field in answer.message) == ("invalid_arguments", True)


def test_a_nested_or_missing_field_is_named(connector):
    answer = connector.call("orders.create", {"lines": [{"sku": "TEST-1", "quantity": 0}]})
    assert "customer: This argument is required" in answer.message
    assert "lines.0.quantity" in answer.message


def test_chinese_is_not_escaped(connector):
    response = send_raw(connector, '{"text":"库存"}'.encode())
    assert response["Content-Type"] == "application/json; charset=utf-8"
    assert response.content.decode().count("库存") == (2 if connector.transport == "mcp" else 1)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (b'{"text":"\\ud800"}', 400),
        (b'{"count":NaN}', 400),
        (b'{"text":"\xff"}', 400),
        (b"{", 400),
        (b'{"text":' + b"[" * 63 + b"]" * 63 + b"}", 400),
        (b"[" * 100_000 + b"]" * 100_000, 400),
        (b'{"text":"' + b"x" * 1_048_576 + b'"}', 413),
    ],
    ids=["surrogate", "nan", "not-utf8", "cut-off", "deep", "very-deep", "large"],
)
def test_an_unreadable_body_is_a_4xx(connector, arguments, status):
    assert send_raw(connector, arguments).status_code == status
    connector.token = "wrong"
    assert send_raw(connector, arguments).status_code == 401


@pytest.mark.parametrize(
    "context",
    [
        {"key": "a\0"},
        {"key": "k" * 256},
        {"approval": "a\0"},
        {"actor": {"id": "a\0"}},
        {"actor": {"name": ["a"]}},
        {"actor": "somebody"},
    ],
)
def test_context_that_cannot_be_stored_is_refused_and_logged(connector, context):
    assert connector.call("probes.change", **context).code == "invalid_arguments"
    assert AuditEntry.objects.get(kind="call").outcome == "invalid_arguments"
    assert connector.on_hand() == 1000


def test_the_bearer_scheme_is_read_in_any_case(connector):
    def status(authorization):
        return send_raw(connector, b"{}", headers={"Authorization": authorization}).status_code

    assert status(f"bearer {connector.token}") == 200
    assert {status(each) for each in ("Bearer é", "Bearer", "", f"Basic {connector.token}")} == {
        401
    }


@pytest.mark.parametrize("name", ["样例", "样例?", "样例>>"])
@pytest.mark.parametrize("padded", [True, False])
def test_the_actor_header_is_read_with_or_without_padding(acme, name, padded):
    actor = json.dumps(MANAGER | {"name": name}, ensure_ascii=False).encode()
    header = base64.urlsafe_b64encode(actor).decode()
    headers = {"X-OrgRelay-Actor": header if padded else header.rstrip("=")}
    assert acme.send("tools/probes.echo", {}, headers).json()["asked_by"] == name


def test_an_unreadable_actor_header_or_unwrapped_arguments_are_named(acme):
    response = acme.send("tools/probes.echo", {}, {"X-OrgRelay-Actor": "{}"})
    assert "X-OrgRelay-Actor" in response.json()["error"]["message"]
    assert '"arguments"' in acme.send("tools/probes.echo", {"text": "a"}).json()["error"]["message"]


def test_a_foreign_origin_is_refused(connector, settings):
    def status(origin, **headers):
        return send_raw(connector, b"{}", headers={"Origin": origin, **headers}).status_code

    assert (status("http://testserver"), status("https://other.example")) == (200, 403)
    settings.RELAYPORT_ALLOWED_ORIGINS = ["https://other.example"]
    assert status("https://other.example") == 200


texts = st.text(st.characters(exclude_categories=()), max_size=8) | st.sampled_from(
    [
        "TEST-1",
        "SO-1001",
        "paid",
        "cancelled",
        "0001-01-01",
        "9999-12-31",
        "\0",
        "9" * 30,
        "x" * 3000,
    ]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


def test_no_arguments_cause_a_server_error(connector):
    misbehaving = ("probes.", "careless.", "stuck.")
    tools = [t for t in connector.manifest()["tools"] if not t["name"].startswith(misbehaving)]

    @settings(max_examples=200)
    @given(st.sampled_from(tools), st.data())
    def check(tool, data):
        fields = dict.fromkeys(tool["inputSchema"]["properties"], texts | values)
        arguments = data.draw(st.fixed_dictionaries({}, optional=fields) | values)
        answer = connector.call(
            tool["name"], arguments, actor=data.draw(st.none() | values) or None
        )
        assert answer.status < 500
        assert answer.code not in ("internal_error", "upstream_error")

    check()


def test_no_mcp_message_causes_a_server_error(acme):
    names = ["initialize", "ping", "tools/list", "tools/call", "resources/read", "server/discover"]
    meta_keys = [
        "orgrelay/actor",
        "orgrelay/idempotency_key",
        "io.modelcontextprotocol/protocolVersion",
    ]
    params = {
        "name": st.just("inventory.adjust") | values,
        "uri": values,
        "protocolVersion": values,
        "_meta": st.dictionaries(st.sampled_from(meta_keys), values) | values,
    }
    messages = st.fixed_dictionaries(
        {"jsonrpc": st.just("2.0"), "method": st.sampled_from(names) | values},
        optional={
            "id": st.just(1) | values,
            "params": st.fixed_dictionaries({}, optional=params) | values,
        },
    )

    @settings(max_examples=300)
    @given(
        messages | st.lists(messages, max_size=2), st.sampled_from(["", "2025-11-25", "2026-07-28"])
    )
    def check(message, version):
        response = acme.send("mcp", message, {"MCP-Protocol-Version": version})
        assert response.status_code < 500
        assert b"internal_error" not in response.content

    check()
