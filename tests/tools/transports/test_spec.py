"""The rules of `orgrelay-connector/1`. Every test here runs over both transports."""

import json
import re
from datetime import timedelta

import jsonschema_rs
import pytest
from django.db.models import F
from django.utils import timezone

from relayport_erp.models import Order
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.credentials.tokens import revoke_token
from relayport_tenants.models import Token
from relayport_tools.models import IdempotencyKey
from relayport_tools.sweeps import expire_keys
from tests.fixtures.calls import MANAGER, TESTER

ADJUST = {"sku": "HX-220", "delta": 60, "reason": "cycle count"}
APPROVED = {"actor": MANAGER, "approval": "apr_7c1e", "key": "orgrelay-approval-apr_7c1e"}


def walk(connector, tool, **arguments):
    cursor = None
    while True:
        page = connector.call(tool, {**arguments, "cursor": cursor})
        yield page
        if not (cursor := page["next_cursor"]):
            return


def test_the_manifest_says_who_the_connector_is(connector):
    manifest = connector.manifest()
    assert manifest["spec"] == "orgrelay-connector/1"
    assert (
        manifest["name"].keys() == manifest["description"].keys() == {"zh-CN", "zh-TW", "en", "id"}
    )
    assert re.fullmatch(r"\d+\.\d+\.\d+", manifest["version"])
    assert manifest["logo"].startswith("data:image/svg+xml;base64,")
    assert manifest["auth"]["type"] == "bearer"
    assert {"orders.created", "inventory.low_stock"} <= set(manifest["events"])


def test_tools_have_legal_names_access_and_schemas(connector):
    tools = connector.manifest()["tools"]
    assert 1 <= len(tools) <= 100
    for tool in tools:
        assert re.fullmatch(r"[a-z][a-z0-9_]{1,23}\.[a-z][a-z0-9_]{1,39}", tool["name"])
        assert tool["access"] in ("read", "write")
        assert tool["description"]
        assert tool["inputSchema"]["type"] == tool["outputSchema"]["type"] == "object"
        assert "$ref" not in json.dumps(tool)
        for name, schema in tool["inputSchema"]["properties"].items():
            assert re.fullmatch(r"[\w.-]+", name, re.ASCII)
            assert "type" in schema, (tool["name"], name)


def test_read_only_hint_agrees_with_access(connector):
    listed = connector.rpc("tools/list").json()["result"]["tools"]
    assert {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in listed} == {
        tool["name"]: tool["access"] == "read" for tool in connector.manifest()["tools"]
    }


def test_a_deprecated_tool_says_so_in_its_description_and_still_works(connector):
    [tool] = [t for t in connector.manifest()["tools"] if t["name"] == "probes.count_orders"]
    assert tool["description"].startswith("Deprecated: Use orders.search.")
    assert connector.call("probes.count_orders")["count"] == 240


def test_the_published_examples_come_out_as_printed(connector):
    assert connector.call("inventory.adjust", ADJUST, **APPROVED).result == {
        "ok": True,
        "id": "HX-220",
        "message": "HX-220 on hand 200",
        "on_hand": 200,
    }
    refused = connector.call("orders.update_status", {"order_no": "SO-1002", "status": "cancelled"})
    assert refused.code == "conflict"
    assert refused.message == "SO-1002 has already shipped and cannot be cancelled."


def test_results_match_their_output_schemas(connector):
    schemas = {tool["name"]: tool["outputSchema"] for tool in connector.manifest()["tools"]}
    for tool, arguments in [
        ("orders.search", {}),
        ("orders.get", {"order_no": "SO-1001"}),
        ("customers.search", {}),
        ("inventory.adjust", ADJUST),
        ("probes.echo", {"amount": 0.5}),
        ("reports.sales", {"date_from": "2026-01-01", "date_to": "2026-01-02"}),
    ]:
        jsonschema_rs.validate(schemas[tool], connector.call(tool, arguments).result)


def test_actor_and_approval_reach_the_tool_and_the_log(connector):
    echoed = connector.call("probes.echo", **APPROVED)
    assert (echoed["asked_by"], echoed["approval_id"]) == (MANAGER["name"], "apr_7c1e")
    connector.call("inventory.adjust", ADJUST, **APPROVED)
    entry = AuditEntry.objects.get(tool="inventory.adjust", kind="call")
    assert (entry.actor, entry.approval_id, entry.idempotency_key) == tuple(APPROVED.values())
    assert (entry.arguments, entry.outcome, entry.record_id) == (ADJUST, "ok", "HX-220")
    assert (entry.transport, entry.result["on_hand"]) == (connector.transport, 200)


def test_a_key_runs_once_and_returns_the_first_result_for_24_hours(connector, settings):
    first = connector.call("inventory.adjust", ADJUST, **APPROVED)
    settings.RELAYPORT_KEY_RETENTION_HOURS = 1
    IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(hours=23, minutes=59))
    expire_keys()
    assert connector.call("inventory.adjust", ADJUST, **APPROVED).result == first.result
    assert connector.on_hand("HX-220") == 200


def test_a_write_checks_state_again_even_when_approved(connector):
    answer = connector.call("inventory.adjust", ADJUST | {"delta": -141}, **APPROVED)
    assert (answer.code, answer.message) == ("conflict", "HX-220 has only 140 on hand, not 141.")


@pytest.mark.parametrize(
    ("code", "rest_status", "over_mcp"),
    [
        ("invalid_arguments", 422, -32602),
        ("unknown_tool", 404, -32602),
        ("not_found", 404, "isError"),
        ("unauthorized", 401, 401),
        ("forbidden", 403, 403),
        ("conflict", 409, "isError"),
        ("idempotency_conflict", 409, "isError"),
        ("rate_limited", 429, 429),
        ("upstream_error", 502, "isError"),
        ("internal_error", 500, "isError"),
    ],
)
def test_each_error_code_has_its_status(connector, code, rest_status, over_mcp):
    connector.call("probes.change", key="used")
    if code == "unauthorized":
        revoke_token(TESTER, Token.objects.get())
    tool, arguments, key = {
        "invalid_arguments": ("probes.change", {"sleep": "soon"}, None),
        "unknown_tool": ("probes.absent", {}, None),
        "idempotency_conflict": ("probes.change", {"padding": 1}, "used"),
    }.get(code, ("probes.change", {"fail": code}, None))

    answer = connector.call(tool, arguments, key=key)

    assert answer.code == code
    assert not re.search(r"Traceback|SELECT|\.py|rpt_", answer.message)
    assert ("Retry-After" in answer.headers) == (code == "rate_limited")
    if connector.transport == "rest":
        assert answer.status == rest_status
    elif over_mcp == "isError":
        assert (answer.status, answer.raw["result"]["isError"]) == (200, True)
        assert answer.raw["result"]["content"] == [{"type": "text", "text": answer.message}]
    elif over_mcp < 0:
        assert (answer.status, answer.raw["error"]["code"]) == (200, over_mcp)
    else:
        assert answer.status == over_mcp


def test_a_page_has_20_rows_by_default_and_at_most_100(connector):
    page = connector.call("orders.search")
    assert (list(page.result), len(page["items"])) == (["next_cursor", "items"], 20)
    roomy = connector.with_token(page_characters=100_000)
    assert len(roomy.call("orders.search", {"limit": 100})["items"]) == 100
    for bad in ({"limit": 101}, {"limit": 0}, {"cursor": "nonsense"}):
        answer = connector.call("orders.search", bad)
        assert answer.code == "invalid_arguments"
        assert next(iter(bad)) in answer.message


def test_paging_neither_skips_nor_repeats_while_rows_are_added(connector):
    # Ties in time are where a cursor most easily goes wrong.
    Order.objects.filter(status="paid").update(created_at=timezone.now() - timedelta(days=9))
    existing = sorted(Order.objects.values_list("order_no", flat=True))
    seen = []
    for page in walk(connector, "orders.search", limit=37):
        seen += [order["order_no"] for order in page["items"]]
        lines = [{"sku": "TEST-1", "quantity": 1}]
        assert connector.call("orders.create", {"customer": "Sample", "lines": lines})["ok"]
    assert sorted(seen) == existing


def test_a_page_is_shortened_to_stay_under_100_kb(connector):
    connector = connector.with_token(page_characters=100_000)
    pages = list(walk(connector, "probes.wide_rows", width=1000, limit=100))
    for page in pages:
        assert len(json.dumps(page.result, ensure_ascii=False).encode()) < 100_000
    skus = [row["sku"] for page in pages for row in page["items"]]
    assert len(skus) == len(set(skus)) == 122
    assert "100 KB" in connector.call("probes.wide_rows", {"width": 40_000}).message


def test_a_write_with_too_large_a_result_still_succeeds(connector):
    for _ in range(2):
        answer = connector.call("probes.change", {"padding": 200_000}, key="k")
        assert answer.result == {
            "ok": True,
            "id": "TEST-1",
            "message": "Added one.",
            "truncated": True,
        }
    assert connector.on_hand() == 1001


@pytest.mark.parametrize(
    "slow",
    [
        {"sleep": 0.6},
        {"sql": "SELECT pg_sleep(30)"},
        {"sql": ";".join(["SELECT pg_sleep(0.2)"] * 99)},
    ],
)
def test_late_work_is_rolled_back_and_frees_its_key(connector, settings, slow):
    settings.RELAYPORT_CALL_SECONDS = 0.5
    answer = connector.call("probes.change", slow, key="k")
    assert (answer.code, "too long" in answer.message) == ("internal_error", True)
    settings.RELAYPORT_CALL_SECONDS = 18
    assert connector.on_hand() == 1000
    assert connector.call("probes.change", key="k")["ok"]


def test_long_work_returns_a_job_id_and_a_second_tool_follows_it(connector):
    started = connector.call("reports.sales", {"date_from": "2026-01-01", "date_to": "2026-12-31"})
    assert connector.call("jobs.get", {"job_id": started["job_id"]})["status"] == "queued"


def test_money_dates_and_timestamps(connector, globex):
    echoed = connector.call("probes.echo")
    assert json.dumps(echoed["price"]) == '{"amount": 18600, "currency": "CNY"}'
    assert (echoed["day"], echoed["at"]) == ("2026-11-09", "2026-11-09T10:00:00+08:00")
    assert connector.call("probes.echo", {"amount": 19.99})["price"]["amount"] == 19.99
    assert globex.over(connector.transport).call("probes.echo")["at"] == "2026-11-09T09:00:00+07:00"
