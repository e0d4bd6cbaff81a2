"""Signing in to upstreams with OAuth."""

import io
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from urllib.parse import parse_qsl

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection, connections, transaction
from django.utils import timezone

from relayport.console.links import admin_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.calling import oauth
from relayport_tools.sources.connections.changes import update_connection
from relayport_tools.sources.connections.probing import probe_connection
from relayport_tools.sources.models import Connection, RotatedToken
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import Receiver, after, answer
from tests.tools.sources.shop import SECRET, connect, data

PATH = "tenants/acme/connections/"
ROTATING = {"auth": "refresh_token", "refresh_token": "refresh-0"}


@pytest.fixture
def issuer():
    with Receiver() as server:
        server.script = [
            after(0.2, data({"access_token": f"access-{n}", "refresh_token": f"refresh-{n}"}))
            for n in (1, 2)
        ]
        yield server


def sign_in_with(acme, source, receiver, issuer, **fields):
    receiver.default = data([])
    return connect(acme, source, receiver.url, token_url=issuer.url, client_id="relay", **fields)


def bearers(receiver):
    return [sent.headers["authorization"].split()[1] for sent in receiver.requests]


def test_a_token_is_kept_until_the_upstream_refuses_it(acme, source, receiver, issuer):
    sign_in_with(acme, source, receiver, issuer, auth="client_credentials")
    receiver.script = [data([]), data([]), data({}, 401)]
    assert [acme.call("widgets.list").outcome for _ in range(3)] == ["ok"] * 3
    assert bearers(receiver) == ["access-1", "access-1", "access-1", "access-2"]


@pytest.mark.django_db(transaction=True)
def test_many_workers_make_one_refresh_and_keep_the_new_refresh_token(
    acme, source, receiver, issuer
):
    sign_in_with(acme, source, receiver, issuer, auth="refresh_token", refresh_token="refresh-0")

    def call(_number):
        try:
            return acme.call("widgets.list").outcome
        finally:
            connections.close_all()

    for _round in range(2):
        with ThreadPoolExecutor(6) as workers:
            assert set(workers.map(call, range(6))) == {"ok"}
        Connection.objects.update(token_expires_at=timezone.now())

    spent = [dict(parse_qsl(sent.body.decode()))["refresh_token"] for sent in issuer.requests]
    assert spent == ["refresh-0", "refresh-1"]
    assert bearers(receiver) == ["access-1"] * 6 + ["access-2"] * 6


def test_a_refused_sign_in_names_the_cause_and_nothing_else(acme, source, receiver, issuer):
    sign_in_with(acme, source, receiver, issuer, auth="client_credentials")
    issuer.script = [data({"error": "invalid_client", "error_description": SECRET}, 401)]
    refusal = acme.call("widgets.list")
    assert refusal.code == "conflict" and "invalid_client" in refusal.message
    assert "s3cr3t" not in refusal.message and not receiver.requests


def forms(issuer):
    return [dict(parse_qsl(sent.body.decode())) for sent in issuer.requests]


def test_what_a_token_endpoint_answers(acme, source, receiver, issuer, monkeypatch):
    monkeypatch.setattr(oauth, "PAUSE_AFTER_FAULT_SECONDS", 60)
    sign_in_with(acme, source, receiver, issuer, **ROTATING)
    page = answer(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
    table = [
        (data({}, 429, Retry_After="70"), "rate_limited", "untested"),
        (data({}, 403, x_ratelimit_remaining="0"), "rate_limited", "untested"),
        (data({"error": "invalid_grant"}, 400), "conflict", "needs_reconnect"),
        (data({"error": "invalid_grant"}, 500), "conflict", "needs_reconnect"),
        (data({"error": "bad_refresh_token"}), "conflict", "needs_reconnect"),
        (data({}, 404), "conflict", "needs_reconnect"),
        (data({}, 302, Location="/login"), "conflict", "needs_reconnect"),
        (page, "conflict", "needs_reconnect"),
        (data({}, 503), "upstream_error", "untested"),
        (data({"error": "temporarily_unavailable"}, 400), "upstream_error", "untested"),
    ]

    def create():
        return acme.over("rest").call("widgets.create", {"name": "a"}, key="one")

    for reply, code, status in table:
        issuer.script, issuer.requests = [reply], []
        # The second call finds the fault as a waiting worker does.
        first, waiting = create(), create()
        assert (first.code, Connection.objects.get().status) == (code, status), first.message
        assert (waiting.code, waiting.message, len(issuer.requests)) == (code, first.message, 1)
        assert waiting.headers.get("Retry-After") == first.headers.get("Retry-After")
        Connection.objects.update(refresh_lease=None, status="untested")

    issuer.script, receiver.default = [data({"access_token": "access-1"})], data({"id": "w1"})
    assert create()["id"] == "w1" and len(receiver.requests) == 1


def test_token_parameters_and_the_tokens_header(acme, api, as_admin, source, receiver, issuer):
    made = sign_in_with(acme, source, receiver, issuer, auth="client_credentials")
    own = f"{PATH}{made.pk}/"
    assert api.patch(own, {"token_parameters": {"client_secret": "x"}}).status_code == 400
    changes = {"token_parameters": {"audience": "s3cr3t-api"}, "key_name": "X-Shop-Token"}
    assert api.patch(own, changes).json()["token_parameter_names"] == ["audience"]
    assert acme.call("widgets.list").outcome == "ok"
    assert forms(issuer) == [{"grant_type": "client_credentials", "audience": "s3cr3t-api"}]
    headers = receiver.requests[0].headers
    assert headers["x-shop-token"] == "access-1" and "authorization" not in headers
    seen = [api.get(own).text, as_admin.get(admin_url(Connection.objects.get())).text]
    assert "s3cr3t" not in str([*seen, *Connection.objects.values(), *AuditEntry.objects.values()])

    issuer.script, issuer.default = [], data({"access_token": "access-2"})
    out = io.StringIO()
    arguments = ("connect", "shop", "--tenant=acme", "--token-parameter=audience=cli")
    call_command("source", *arguments, stdout=out)
    assert forms(issuer)[-1]["audience"] == "cli" and "status: ok" in out.getvalue()

    form = {"base_url": receiver.url, "auth": "client_credentials", "client_id": "relay"}
    form |= {"token_url": issuer.url, "token_parameters": "audience: https://api.example"}
    assert as_admin.post(admin_url(Connection.objects.get()), form).status_code == 302
    assert forms(issuer)[-1]["audience"] == "https://api.example"


def test_an_api_keys_name_does_not_become_the_tokens_header(acme, source, receiver, issuer):
    made = connect(acme, source, receiver.url, auth="api_key", key_name="X-Key")
    migration = import_module("relayport_tools.sources.migrations.0003_connection_status")

    def after_migration():
        migration.drop_leftover_key_names(apps, connection.schema_editor())
        return Connection.objects.get().key_name

    assert after_migration() == "X-Key"
    assert update_connection(TESTER, made, token_url=issuer.url, **ROTATING).key_name == ""
    Connection.objects.update(key_name="X-Key")
    assert after_migration() == ""


@pytest.mark.django_db(transaction=True)
def test_a_rotated_token_outlives_a_rollback(acme, api, source, receiver, issuer, monkeypatch):
    made = sign_in_with(acme, source, receiver, issuer, **ROTATING)
    own = f"{PATH}{made.pk}/"

    def rotate(handler):
        number = len(issuer.requests)
        data({"access_token": f"access-{number}", "refresh_token": f"refresh-{number}"})(handler)

    def edit_and_test():  # The edit locks the row.
        probe_connection(TESTER, update_connection(TESTER, made, pass_actor=True))

    def call_twice():
        for _call in range(2):
            Connection.objects.update(token_expires_at=None)
            assert acme.call("widgets.list").outcome == "ok"

    issuer.script, issuer.default = [], rotate
    for work in (edit_and_test, call_twice):
        with transaction.atomic():
            work()
            transaction.set_rollback(True)

    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    receiver.default = data({}, 500)
    fetch = {"url": receiver.url, "tenant": "acme"}
    assert api.post("sources/shop/reimport/", fetch).status_code == 400
    assert Connection.objects.get().plain("refresh_token") == "refresh-4"
    Connection.objects.update(token_expires_at=None)
    assert api.post(f"{own}test/").json()["test_passed"] is False

    assert [form["refresh_token"] for form in forms(issuer)] == [f"refresh-{n}" for n in range(5)]
    assert not RotatedToken.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_a_rotated_token_outlives_an_edit_during_the_refresh(acme, source, receiver, issuer):
    made = sign_in_with(acme, source, receiver, issuer, **ROTATING)

    def edit_first(handler):
        update_connection(TESTER, made, scope="orders")
        connections.close_all()
        data({"access_token": "access-1", "refresh_token": "refresh-1"})(handler)

    issuer.script[0] = edit_first
    assert [acme.call("widgets.list").outcome for _ in range(2)] == ["ok"] * 2
    assert [form["refresh_token"] for form in forms(issuer)] == ["refresh-0", "refresh-1"]
