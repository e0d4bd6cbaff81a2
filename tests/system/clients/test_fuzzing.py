"""No input causes a 5xx, nor the `internal_error` that MCP would carry in a 200."""

import json
import subprocess
import sys

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st

from relayport_tools.contract import MANIFEST_URI
from relayport_tools.transports.mcp import protocol
from tests.fixtures.waiting import wait_until

OUR_FAULTS = {"internal_error", "upstream_error"}
METHODS = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "tools/call",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "notifications/initialized",
]
# Values that reach past a tool's look-ups, and those that databases and parsers choke on.
TELLING = [
    *("TEST-1", "SO-1003", "paid", "上海 Trading (clients sample)", "", " ", "%", "\\", "\0"),
    *("\ud800", "x" * 5000, "0001-01-01", "9999-12-31", "1e999", "２０", "-0"),
    *(0, -1, 2**31, 2**63, 2**64, -(10**30), 1e308, True, None),
]

texts = st.text(st.characters(), max_size=20)
values = st.recursive(
    st.sampled_from(TELLING) | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def paths(value, above=()):
    yield above
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*above, key))


@st.composite
def damaged(draw, value):
    """`value` with one part, at any depth, replaced or taken out."""
    holder = [json.loads(json.dumps(value))]
    *above, key = 0, *draw(st.sampled_from(list(paths(holder[0]))[::-1]))
    parent = holder
    for step in above:
        parent = parent[step]
    if above and draw(st.integers(0, 4)) == 4:
        del parent[key]
    else:
        parent[key] = draw(values)
    return holder[0]


def message_for(version, method, **params):
    """A right message, and the headers that go with it."""
    meta = {
        protocol.META_VERSION: version,
        protocol.META_CAPABILITIES: {},
        "orgrelay/actor": {"id": "u_1", "name": "Sample", "role": "clerk", "department": "sales"},
        "orgrelay/approval_id": "approval-1",
        "orgrelay/idempotency_key": None,
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
    name = MANIFEST_URI if method == "resources/read" else params["name"]
    return message, {"MCP-Protocol-Version": version, "Mcp-Method": method, "Mcp-Name": name}


def assert_not_our_fault(response):
    assert response.status_code < 500, response.text
    if response.status_code == 202:
        return
    body = response.json()
    for reply in body if isinstance(body, list) else [body]:
        assert reply["jsonrpc"] == "2.0" and ("error" in reply) != ("result" in reply)
        error = reply.get("error", {}).get("data") or reply.get("result", {}).get(
            "structuredContent", {}
        ).get("error", {})
        assert error.get("code") not in OUR_FAULTS, reply


@pytest.fixture(scope="module", autouse=True)
def no_job_breaks(deployment, erp):
    yield
    jobs = (
        "SELECT tool, job.status, error_code FROM relayport_jobs_job job"
        " JOIN relayport_tenants_tenant tenant ON tenant.id = tenant_id WHERE slug = %s AND "
    )
    wait_until(lambda: not deployment.sql(jobs + "finished_at IS NULL", [erp.slug]), 120, 0.5)
    assert not deployment.sql(jobs + "error_code = ANY(%s)", [erp.slug, list(OUR_FAULTS)])


def test_schemathesis_finds_no_fault_in_a_tenants_rest_endpoint(erp, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    options = [
        f"--url={erp.url}/t/{erp.slug}",
        f"--header=Authorization: Bearer {erp.token}",
        f"--checks={checks},response_schema_conformance",
        "--phases=coverage,fuzzing",
        "--max-examples=20",
        "--seed=1",
        "--generation-database=none",
        "--suppress-health-check=all",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", *options]

    ran = subprocess.run(
        [*command, f"{erp.url}/t/{erp.slug}/openapi.json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert f"Tested: {len(erp.tool_names()) + 1}" in ran.stdout


def test_no_arguments_break_a_tool_over_mcp(erp):
    document = schemathesis.openapi.from_dict(erp.send("openapi.json", method="GET").json())
    bodies = {name: document[f"/tools/{name}"]["POST"].as_strategy() for name in erp.tool_names()}
    known = {"sku": "TEST-1", "order_no": "SO-1003", "customer": "上海 Trading (clients sample)"}

    def with_known_records(value):
        if isinstance(value, dict):
            return {key: known.get(key) or with_known_records(value[key]) for key in value}
        return list(map(with_known_records, value)) if isinstance(value, list) else value

    @settings(max_examples=250)
    @given(st.sampled_from(sorted(bodies)), st.sampled_from(protocol.VERSIONS), st.data())
    def call(name, version, data):
        body = data.draw(bodies[name]).body
        fit = with_known_records(body.get("arguments", {}) if isinstance(body, dict) else {})
        arguments = data.draw(st.just(fit) | damaged(fit))
        message = message_for(version, "tools/call", name=name, arguments=arguments)
        assert_not_our_fault(erp.send("mcp", *message))

    call()


@settings(max_examples=500)
@given(st.sampled_from(protocol.VERSIONS), st.sampled_from(METHODS), st.booleans(), st.data())
def test_no_damaged_message_breaks_the_endpoint(erp, version, method, in_batch, data):
    params = {
        "name": "inventory.adjust",
        "arguments": {"sku": "TEST-1", "delta": 1, "reason": "Count"},
        "uri": MANIFEST_URI,
        "protocolVersion": version,
    }
    message, headers = message_for(version, method, **params)
    if in_batch and version == protocol.WITH_BATCHES:
        message = [message, message]
    assert_not_our_fault(erp.send("mcp", data.draw(damaged(message)), headers))


@settings(max_examples=100)
@given(st.data())
def test_no_damaged_bytes_break_the_endpoint(erp, data):
    message, headers = message_for("2025-06-18", "tools/call", name="orders.search", arguments={})
    body = json.dumps(message).encode()
    start = data.draw(st.integers(0, len(body)))
    spliced = body[:start] + data.draw(st.binary(max_size=8)) + body[start + 3 :]
    assert_not_our_fault(erp.send("mcp", spliced, headers))
