"""Whatever the contract leaves open, a connector may choose."""

import ast
import sys
import time
from pathlib import Path

import httpx2
import pytest

from relayport_tools.selftest.wire import Limits
from tests.tools.selftest.connector import Connector, HttpAnswer, entry
from tests.tools.selftest.running import SAMPLES, examine, having


@pytest.fixture(params=["mcp", "rest"])
def over(request):
    return request.param


def test_the_right_connector_passes_every_check(over):
    connector = Connector()

    report = examine(connector, over)

    mcp_only = {"MCP handshake", "tools/list", "readOnlyHint consistent"}
    skipped = {"rate limiting"} | (mcp_only if over == "rest" else set())
    assert (having(report, "fail"), having(report, "warn")) == ({}, {})
    assert set(having(report, "skip")) == skipped
    assert report.transport == over
    assert connector.on_hand == 11


def test_the_right_connector_shares_no_code_with_ours():
    source = ast.parse(Path(__file__).with_name("connector.py").read_bytes())
    modules = {node.module for node in ast.walk(source) if isinstance(node, ast.ImportFrom)}
    modules |= {node.names[0].name for node in ast.walk(source) if isinstance(node, ast.Import)}
    assert modules <= sys.stdlib_module_names


@pytest.mark.parametrize(
    "choices",
    [
        {"event_stream": True},
        {"protocol": "2025-03-26"},
        {"protocol": "2025-03-26", "invalid_is_error_result": True},
        {"invalid_is_error_result": True},
        {"tools_per_page": 1},
        {"requests_per_session": 1000, "event_stream": True},
        {"requests_per_session": 4},
        {"mcp_path": "/api", "rest_base": "/mcp"},
        {"mcp_path": "/", "rest_base": "/v1/shop"},
        {"rest_base": ""},
        {"rest_result": lambda body: {"ok": True, "result": body}},
        {"rest_result": lambda body: {"data": body}},
        {"orders": []},
    ],
    ids=lambda choices: "+".join(choices),
)
def test_open_choices_of_transport_pass(over, choices):
    connector = Connector()
    vars(connector).update(choices)

    report = examine(connector, over)

    assert (having(report, "fail"), having(report, "warn")) == ({}, {})
    assert report.transport == over
    assert {"replay", "idempotency_conflict", "paging"} <= set(having(report, "pass"))


def test_a_minimal_manifest_only_warns(over):
    connector = Connector()
    connector.statuses["invalid_arguments"] = 400
    needed = ("name", "access", "inputSchema") if over == "rest" else ("name", "access")
    tools = [{field: tool[field] for field in needed} for tool in connector.manifest["tools"]]
    minimal = {"spec": "orgrelay-connector/1", "name": "Shop", "tools": tools, "unknown": 1}
    connector.published_manifest = lambda: minimal

    report = examine(connector, over)

    assert report.ok
    assert set(having(report, "warn")) == {"recommended fields", "descriptions"}


def test_free_text_that_looks_like_a_date_does_not_fail(over):
    connector = Connector()
    connector.orders[0].update(note="9/11/2026", items=[{"sku": "A"}], paid_at=None)

    report = examine(connector, over)

    assert report.ok
    assert list(having(report, "warn")) == ["time format"]


def test_a_logo_is_downloaded_without_the_token(over):
    connector = Connector()
    connector.manifest["logo"] = "https://127.0.0.1/logo.png"
    serve, credentials = connector.serve, []

    def serve_logo(environ, request):
        if environ["PATH_INFO"] != "/logo.png":
            return serve(environ, request)
        credentials.append(environ.get("HTTP_AUTHORIZATION"))
        return 200, b"\x89PNG\r\n\x1a\n", {"Content-Type": "image/png"}

    connector.serve = serve_logo

    assert "logo" in having(examine(connector, over), "pass")
    assert "logo" in having(examine(connector, over, download_logo=False), "skip")
    assert credentials == [None]


def test_a_rest_base_may_redirect_what_is_not_its_business(over):
    connector = Connector()
    serve = connector.serve
    connector.serve = lambda environ, request: (
        (301, b"", {"Location": "/api/"})
        if environ["PATH_INFO"] == "/api"
        else serve(environ, request)
    )

    assert examine(connector, over).ok


def test_429_is_waited_out(over):
    connector = Connector()
    times = []

    def throttled_once(**arguments):
        times.append(time.monotonic())
        if len(times) == 1:
            raise HttpAnswer(429, headers={"Retry-After": "1"})
        return Connector.inventory_adjust(connector, **arguments)

    connector.inventory_adjust = throttled_once

    report = examine(connector, over)

    assert report.ok and "rate limiting" in having(report, "pass")
    assert times[1] - times[0] >= 1
    assert connector.on_hand == 11


def test_nothing_is_written_without_write(over):
    connector = Connector()

    report = examine(connector, over, write=False)

    assert "inventory.adjust" not in connector.called
    assert report.ok and list(having(report, "warn")) == ["samples"]
    assert {"write result", "replay", "idempotency_conflict"} <= set(having(report, "skip"))


def test_write_calls_only_the_sampled_tools(over):
    connector = Connector()
    connector.manifest["tools"].append(entry("orders.purge", "write", "", []))

    examine(connector, over)

    assert "orders.purge" not in connector.called
    assert connector.called.count("inventory.adjust") == 3


@pytest.mark.parametrize("doubt", ["hint", "access", "duplicate", "no access"])
def test_a_tool_in_any_doubt_is_not_called(over, doubt):
    connector = Connector()
    listing, search = connector.listing(), connector.tool("orders.search")
    connector.listing = lambda: listing
    if doubt == "hint":
        listing[0]["annotations"] = search["annotations"] = {"readOnlyHint": False}
    elif doubt == "access":
        search["access"] = "write"
    elif doubt == "duplicate":
        connector.manifest["tools"].insert(0, {**search, "access": "write"})
    else:
        del search["access"]

    examine(connector, over, write=False, samples={**SAMPLES, "orders.search": {}})

    assert "orders.get" in connector.called
    assert "orders.search" not in connector.called


def test_the_conflict_changes_free_text_and_not_the_record(over):
    connector = Connector()
    seen = []
    connector.replayed = lambda earlier, arguments: seen.append(arguments) or earlier["result"]

    examine(connector, over)

    assert seen[1] == {"sku": "TEST-1", "delta": 1, "reason": "selftest-selftest"}


def test_read_tools_get_a_sample_or_values_from_earlier_results(over):
    connector = Connector()
    asked = []
    connector.orders_get = lambda order_no: asked.append(order_no) or connector.orders[0]

    examine(connector, over)
    examine(connector, over, samples={"orders.get": {"order_no": "SO-7"}}, write=False)

    assert asked == ["SO-1", "selftest-no-such-record", "SO-7", "selftest-no-such-record"]


def test_calls_are_bounded_in_number(over):
    connector = Connector()
    for number in range(97):
        connector.manifest["tools"].append(entry(f"reports.r{number}", "read", "", []))
        setattr(connector, f"reports_r{number}", lambda: {"value": 1})
    requests = []

    def counting(request):
        requests.append(request)
        return httpx2.WSGITransport(connector).handle_request(request)

    report = examine(connector, over, transport=httpx2.MockTransport(counting))
    assert report.ok and len(requests) < 60
    assert "Not called" in having(report, "warn")["read calls"][0]

    requests.clear()
    cut_short = examine(
        connector, over, transport=httpx2.MockTransport(counting), limits=Limits(requests=12)
    )
    assert len(requests) == 12 and list(having(cut_short, "fail")) == ["connection"]
