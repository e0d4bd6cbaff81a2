"""Each variant breaks one thing, and exactly one check must notice."""

import base64
import time

import pytest

from relayport_tools.selftest.checks import RULES
from relayport_tools.selftest.wire import Limits
from tests.tools.selftest.connector import TOKEN, Connector, HttpAnswer, Refusal, entry
from tests.tools.selftest.running import examine, having, raising

BOTH, MCP, REST = ("mcp", "rest"), ("mcp",), ("rest",)
ONLY_WARN = {"recommended fields", "standard domains", "descriptions"}


def replace(**attributes):
    return lambda connector: vars(connector).update(attributes)


def after(method, change):
    def apply(connector):
        original = getattr(connector, method)
        setattr(connector, method, lambda *args, **kwargs: change(original(*args, **kwargs)))

    return apply


def once(method, effect):
    def apply(connector):
        def first_time(*args, **kwargs):
            delattr(connector, method)
            effect()
            return getattr(connector, method)(*args, **kwargs)

        setattr(connector, method, first_time)

    return apply


def manifest(**fields):
    return lambda connector: connector.manifest.update(fields)


def tool(name, **fields):
    return lambda connector: connector.tool(name).update(fields)


def extra_tool(name="tasks.add", access="write", count=1, **fields):
    def apply(connector):
        for number in range(count):
            unique = f"{name}{number or ''}"
            text = f"One more sample tool, described at enough length: {unique}."
            connector.manifest["tools"].append({**entry(unique, access, text, []), **fields})

    return apply


def orders(**fields):
    return lambda connector: [order.update(fields) for order in connector.orders]


def hints(value):
    return after("listing", lambda tools: [{**each, "annotations": value} for each in tools])


def missing(code, message):
    return replace(missing=lambda order_no: Refusal(code, message))


def logo(content, kind="png"):
    return manifest(logo=f"data:image/{kind};base64,{base64.b64encode(content).decode()}")


def ignore(argument):
    def apply(connector):
        search = connector.orders_search
        connector.orders_search = lambda **given: search(
            **{name: value for name, value in given.items() if name != argument}
        )

    return apply


def run_again(connector):
    replayed = connector.replayed
    connector.replayed = lambda earlier, arguments: (
        replayed(earlier, arguments) and connector.inventory_adjust(**arguments)
    )


def rename_the_write(connector):
    connector.tool("inventory.adjust")["name"] = "inventory.correct"


def error_as_success(connector):
    connector.orders_get = lambda order_no: connector.missing(order_no).body


def no_copy(result):
    return {**result, "content": [{"type": "text", "text": "Done."}]}


def no_structure(result):
    return result if "error" in result["structuredContent"] else {"content": result["content"]}


THROTTLED = HttpAnswer(429, headers={"Retry-After": "86400"})
PNG = b"\x89PNG\r\n\x1a\n"

VARIANTS = {
    "connection": [
        (BOTH, replace(authorized=lambda header: False)),
        (BOTH, replace(serve=raising(HttpAnswer(200, b"<html>", {"Content-Type": "text/html"})))),
        (BOTH, replace(orders_get=raising(THROTTLED))),
    ],
    "MCP handshake": [
        (MCP, replace(protocol="2024-11-05")),
        (MCP, after("greeting", lambda greeting: {**greeting, "capabilities": {"tools": {}}})),
        (MCP, after("greeting", lambda greeting: {**greeting, "serverInfo": None})),
    ],
    "401": [
        (BOTH, replace(authorized=lambda header: True)),
        (BOTH, replace(authorized=lambda header: header is not None)),
        (BOTH, replace(authorized=lambda header: header in (None, f"Bearer {TOKEN}"))),
        (BOTH, lambda connector: connector.statuses.update(unauthorized=403)),
    ],
    "redirects": [(BOTH, replace(orders_get=raising(HttpAnswer(307, headers={"Location": "/"}))))],
    "rate limiting": [(REST, once("orders_get", raising(HttpAnswer(429))))],
    "latency": [(MCP, once("orders_get", lambda: time.sleep(1.6)))],
    "manifest": [
        (BOTH, manifest(spec="orgrelay-connector/2")),
        (BOTH, manifest(name="")),
        (BOTH, manifest(events="orders.created")),
        (BOTH, extra_tool(access="admin")),
        (BOTH, extra_tool(count=98)),
        (MCP, replace(published_manifest=lambda: None)),
    ],
    "recommended fields": [(BOTH, tool("orders.get", title=""))],
    "names": [
        *((BOTH, extra_tool(name)) for name in ("Tasks.add", "tasks_add", "t.add", "tasks.add\n")),
        (BOTH, extra_tool("tasks." + "a" * 41)),
        (BOTH, extra_tool("../inventory.adjust", "read")),
        (BOTH, lambda connector: connector.manifest["tools"].append(connector.tool("orders.get"))),
    ],
    "standard domains": [(BOTH, extra_tool("quality.inspect"))],
    "descriptions": [
        (BOTH, tool("orders.get", description="Get orders")),
        (BOTH, tool("orders.get", description={"zh-CN": "获取订单"})),
    ],
    "logo": [
        (BOTH, manifest(logo="http://127.0.0.1/logo.png")),
        (BOTH, manifest(logo="https://127.0.0.1/missing.png")),
        (BOTH, manifest(logo="data:image/png;base64,é")),
        (BOTH, logo(b"GIF89a", "gif")),
        (BOTH, logo(b"not an image")),
        (BOTH, logo(PNG + bytes(204_800))),
    ],
    "schemas": [
        (BOTH, extra_tool(inputSchema={"type": "array"})),
        (BOTH, extra_tool(inputSchema={"type": "object", "properties": {"a b": {}}})),
        (BOTH, extra_tool(inputSchema={"type": "object", "properties": {"a": {"type": "text"}}})),
        (BOTH, extra_tool(inputSchema={"type": "object", "$ref": "#/$defs/gone"})),
        (BOTH, extra_tool(outputSchema={"required": "id"})),
        (REST, extra_tool(inputSchema=None)),
    ],
    "tools/list": [
        (MCP, after("listing", lambda tools: tools[1:])),
        (MCP, after("listing", lambda tools: [*tools, {**tools[0], "name": "orders.hidden"}])),
    ],
    "readOnlyHint consistent": [
        (MCP, hints({"readOnlyHint": True})),
        (MCP, hints({"readOnlyHint": False})),
        (MCP, hints({"readOnlyHint": "true"})),
        (MCP, hints({})),
    ],
    "unknown tool": [(BOTH, replace(unknown=lambda name: Refusal("not_found", "No such tool.")))],
    "invalid arguments": [
        (BOTH, replace(invalid=lambda name: Refusal("internal_error", "Something failed."))),
        (REST, lambda connector: connector.statuses.update(invalid_arguments=409)),
    ],
    "error shapes": [
        (BOTH, missing("not_found", "")),
        (BOTH, error_as_success),
        (REST, lambda connector: connector.statuses.update(not_found=400)),
        (BOTH, replace(missing=lambda order_no: HttpAnswer(404, b"Not found"))),
    ],
    "error messages": [
        (BOTH, missing("not_found", "Traceback (most recent call last): KeyError")),
        (BOTH, missing("not_found", "Error\n    at find (orders.js:10:3)")),
        (BOTH, missing("not_found", "No rows for SELECT * FROM orders")),
        (BOTH, missing("not_found", "Not in /srv/shop/orders.db")),
        (BOTH, missing("not_found", f"No such order for {TOKEN}")),
    ],
    "read calls": [
        (BOTH, missing("internal_error", "Something failed.")),
        (BOTH, replace(orders_get=raising(HttpAnswer(502, b"Bad gateway")))),
        (MCP, replace(orders_get=raising(HttpAnswer(200, {"result": {}})))),
    ],
    "result shape": [
        (BOTH, after("orders_get", lambda order: [order])),
        (MCP, after("mcp_result", no_copy)),
        (MCP, after("mcp_result", no_structure)),
    ],
    "output schemas": [(BOTH, tool("orders.get", outputSchema={"required": ["customer"]}))],
    "paging": [
        (BOTH, ignore("limit")),
        (BOTH, ignore("cursor")),
        (BOTH, after("orders_search", lambda page: {**page, "next_cursor": 20})),
        (BOTH, after("orders_search", lambda page: {"items": page["items"]})),
        (BOTH, after("orders_search", lambda page: {"rows": page["items"], "next_cursor": None})),
        (BOTH, after("orders_search", lambda page: {**page, "next_cursor": None, "total": 25})),
    ],
    # Twenty of these fit; a page of the largest size does not.
    "size": [(BOTH, orders(note="x" * 4600))],
    "money format": [
        (BOTH, orders(total={"amount": "186.00", "currency": "CNY"})),
        (BOTH, orders(total={"amount": 186, "currency": "RMB"})),
        (BOTH, orders(total={"amount": 186, "currency": "cny"})),
        (BOTH, orders(total="¥18,600")),
    ],
    "time format": [
        (BOTH, orders(created_at="2026-11-09T10:00:00")),
        (BOTH, orders(created_at="2026-11-09 10:00:00+08:00")),
        (BOTH, orders(createdAt=1794189600)),
        (BOTH, orders(created_at="Mon, 09 Nov 2026 10:00:00 GMT")),
        (BOTH, orders(due_date="09/11/2026")),
        (BOTH, orders(due_date="2026-13-01")),
    ],
    "samples": [(BOTH, rename_the_write)],
    "write result": [
        (BOTH, after("inventory_adjust", lambda result: {"ok": True})),
        (BOTH, replace(inventory_adjust=raising(Refusal("not_found", "No such SKU.")))),
    ],
    "replay": [
        (BOTH, run_again),
        (BOTH, replace(replayed=raising(Refusal("idempotency_conflict", "Used before.")))),
    ],
    "idempotency_conflict": [
        (BOTH, replace(replayed=lambda earlier, arguments: earlier["result"])),
        (REST, lambda connector: connector.statuses.update(idempotency_conflict=422)),
    ],
}


@pytest.mark.parametrize(
    ("name", "over", "damage"),
    [
        pytest.param(name, over, damage, id=f"{name}-{number}-{over}")
        for name, variants in VARIANTS.items()
        for number, (transports, damage) in enumerate(variants)
        for over in transports
    ],
)
def test_a_broken_connector_fails_just_that_check(name, over, damage):
    connector = Connector()
    damage(connector)
    limits = Limits(too_slow_seconds=1.5) if name == "latency" else Limits()

    report = examine(connector, over, limits=limits)

    if name in ONLY_WARN:
        assert (list(having(report, "warn")), having(report, "fail")) == ([name], {})
    else:
        assert list(having(report, "fail")) == [name], having(report, "fail")
    assert report.ok == (name in ONLY_WARN)
    check = next(check for check in report.checks if check.name == name)
    assert check.details and check.mend
    assert TOKEN not in str(report.as_json())


def test_every_check_has_a_broken_connector():
    assert [rule.name for rule in RULES] == [name for name in VARIANTS if VARIANTS[name]]
