"""Imported tools through the whole pipeline, against an upstream on loopback."""

import base64
import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from relayport.local.processes import free_port
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.models import IdempotencyKey
from relayport_tools.sources.connections.changes import update_connection
from relayport_tools.sources.importing.changes import edit_tool, update_source
from tests.fixtures.calls import MANAGER, TESTER
from tests.fixtures.receivers import Receiver, answer, hang, hang_up, stream
from tests.tools.sources.shop import SECRET, connect, data

WIDGET = {"id": "w1", "name": "Cog", "size": 3}


def create(connector, key="k", **options):
    return connector.call("widgets.create", {"name": "Cog"}, key=key, **options)


def test_a_write_is_sent_once_with_the_tenants_credential_and_not_the_callers(connector, upstream):
    upstream.default = data(WIDGET, 201)
    first, again = create(connector, approval="apr_1"), create(connector, approval="apr_1")

    assert (first["ok"], first["id"], first["result"]) == (True, "w1", WIDGET)
    assert again.result == first.result
    [sent] = upstream.requests
    assert (sent.path, sent.json()) == ("/hook/acct-77/widgets", {"name": "Cog"})
    assert sent.headers["authorization"] == f"Bearer {SECRET}"
    assert connector.token not in str(sent) and "x-orgrelay-actor" not in sent.headers
    logged = AuditEntry.objects.filter(approval_id="apr_1").order_by("pk")
    assert list(logged.values_list("outcome", "record_id")) == [("ok", "w1"), ("replayed", "w1")]


def test_a_fixed_argument_is_neither_shown_nor_taken(connector, upstream):
    [entry] = [tool for tool in connector.manifest()["tools"] if tool["name"] == "widgets.get"]
    assert entry["inputSchema"]["properties"].keys() == {"id"}
    assert connector.call("widgets.get", {"id": "1", "account": "x"}).code == "invalid_arguments"
    assert not upstream.requests


def test_a_tenant_without_a_connection_has_no_such_tools(globex, upstream):
    switch_tools(TESTER, [globex.tenant], ["widgets.get"], enabled=True)
    assert "widgets.get" not in globex.tool_names()
    assert globex.call("widgets.get", {"id": "1", "account": "acct-77"}).code == "unknown_tool"
    assert not upstream.requests


def test_pages_follow_signed_cursors_that_serve_no_other_tenant(acme, globex, source, upstream):
    rows = [{"id": str(number)} for number in range(5)]

    def page(handler):
        query = dict(parse_qsl(urlsplit(handler.path).query))
        data(rows[int(query.get("offset", 0)) :][: int(query["limit"])])(handler)

    upstream.default = page
    pages = [acme.call("widgets.list", {"limit": 2})]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(acme.call("widgets.list", {"limit": 2, "cursor": cursor}))
    assert [row for each in pages for row in each["items"]] == rows

    connect(globex, source, upstream.url)
    cursor = pages[0]["next_cursor"]
    assert globex.call("widgets.list", {"cursor": cursor}).code == "invalid_arguments"
    assert acme.call("widgets.list", {"cursor": cursor[1:]}).code == "invalid_arguments"


@pytest.mark.parametrize(
    ("status", "code", "on_retry", "sent"),
    [
        (400, "invalid_arguments", "invalid_arguments", 1),
        (422, "invalid_arguments", "invalid_arguments", 1),
        (403, "forbidden", "forbidden", 1),
        (404, "not_found", "not_found", 1),
        (409, "conflict", "conflict", 1),
        (401, "conflict", "ok", 2),
        (429, "rate_limited", "ok", 2),
        (307, "conflict", "ok", 2),
        (500, "upstream_error", "conflict", 1),
        (503, "upstream_error", "conflict", 1),
    ],
)
def test_statuses_become_codes_and_only_a_sure_no_frees_the_key(
    connector, upstream, status, code, on_retry, sent
):
    upstream.script, upstream.default = [data({"message": "No."}, status)], data(WIDGET)
    assert (create(connector).code, create(connector).outcome) == (code, on_retry)
    assert len(upstream.requests) == sent


def test_the_upstreams_retry_after_is_passed_on(connector, upstream):
    upstream.default = data({}, 429, Retry_After="17")
    assert create(connector).headers["Retry-After"] == "17"


def test_a_write_that_never_left_can_be_sent_later(acme, upstream):
    nobody_home = f"http://127.0.0.1:{free_port()}"
    again = {"secret": SECRET, "fixed_arguments": {"account": "acct_1"}}
    update_connection(TESTER, upstream.connection, base_url=nobody_home, **again)
    assert create(acme).code == "upstream_error"
    update_connection(TESTER, upstream.connection, base_url=upstream.url, **again)
    upstream.default = data(WIDGET)
    assert create(acme)["ok"]


@pytest.mark.parametrize("cut", [hang_up, hang])
def test_a_write_that_was_cut_off_is_never_sent_again(connector, upstream, settings, cut):
    settings.RELAYPORT_UPSTREAM_SECONDS = 1.5
    upstream.script, upstream.default = [cut], data(WIDGET)
    first, again = create(connector), create(connector)

    assert (first.code, again.code) == ("upstream_error", "conflict")
    assert "may have been carried out" in first.message
    assert len(upstream.requests) == IdempotencyKey.objects.unknown().count() == 1


def test_with_an_idempotency_header_it_is_sent_again_under_the_same_value(acme, source, upstream):
    update_source(TESTER, source, idempotency_header="Idempotency-Key")
    upstream.script, upstream.default = [hang_up], data(WIDGET)
    assert (create(acme).code, create(acme).outcome) == ("upstream_error", "ok")
    create(acme, key="another")
    first, second, third = (sent.headers["idempotency-key"] for sent in upstream.requests)
    assert first == second != third


@pytest.mark.parametrize(
    "reply",
    [
        answer(200, b"<html>Please sign in</html>", {"Content-Type": "text/html"}),
        answer(200, b'{"id": ', {"Content-Type": "application/json"}),
        stream(b"HTTP/1.1 200 OK\r\n\r\n[", b"1," * 50_000),
        stream(b"HTTP/1.1 200 OK\r\n\r\n[", b" ", pause=0.05),
    ],
    ids=["html", "cut short", "endless", "trickling"],
)
def test_an_unfit_reply_is_an_upstream_error(acme, upstream, settings, reply):
    settings.RELAYPORT_UPSTREAM_SECONDS = 1
    upstream.default = reply
    assert acme.call("widgets.get", {"id": "1"}).code == "upstream_error"


@pytest.mark.parametrize("status", [200, 400])
def test_an_echoed_secret_reaches_neither_the_caller_nor_the_log(acme, upstream, status):
    upstream.default = data({"id": "w1", "message": f"You sent Bearer {SECRET}"}, status)
    reply = create(acme)
    assert "You sent" in str(reply.raw)
    assert "s3cr3t" not in str(reply.raw) + str(list(AuditEntry.objects.values()))


def basic(user):
    return "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()


@pytest.mark.parametrize(
    ("fields", "header", "value"),
    [
        ({"auth": "basic", "username": "ann"}, "authorization", basic("ann")),
        ({"auth": "api_key", "key_name": "X-Key"}, "x-key", SECRET),
        ({"headers": {"Xero-Tenant-Id": "t-1"}}, "xero-tenant-id", "t-1"),
        ({"pass_actor": True}, "x-orgrelay-approval-id", "apr_1"),
    ],
)
def test_what_a_connection_sends(acme, source, receiver, fields, header, value):
    connect(acme, source, receiver.url, **fields)
    create(acme, approval="apr_1", actor=MANAGER)
    assert receiver.requests[0].headers[header] == value


def test_the_actor_is_passed_on_as_orgrelay_sends_it(acme, source, receiver):
    connect(acme, source, receiver.url, pass_actor=True)
    create(acme, actor=MANAGER)
    claim = receiver.requests[0].headers["x-orgrelay-actor"]
    assert json.loads(base64.urlsafe_b64decode(claim + "==")) == MANAGER


def test_results_are_trimmed(acme, source, upstream):
    for name in ("widgets.get", "widgets.list"):
        edit_tool(TESTER, source.tools.get(name=name), trim="{label: name}")
    upstream.script = [data(WIDGET), data([WIDGET])]
    assert acme.call("widgets.get", {"id": "w1"}).result == {"label": "Cog"}
    assert acme.call("widgets.list")["items"] == [{"label": "Cog"}]


def test_each_tenant_reaches_only_its_own_upstream(acme, globex, source, upstream):
    with Receiver() as theirs:
        connect(globex, source, theirs.url, secret="globex-secret")
        create(acme), create(globex)
    credentials = [[r.headers["authorization"] for r in s.requests] for s in (upstream, theirs)]
    assert credentials == [[f"Bearer {SECRET}"], ["Bearer globex-secret"]]


def test_an_address_that_is_no_longer_allowed_is_no_5xx_and_frees_the_key(acme, upstream, settings):
    upstream.default, allowed = data(WIDGET), settings.RELAYPORT_OUTBOUND_ALLOW
    settings.RELAYPORT_OUTBOUND_ALLOW = []
    assert (create(acme).code, upstream.requests) == ("conflict", [])
    settings.RELAYPORT_OUTBOUND_ALLOW = allowed
    assert create(acme)["ok"]
