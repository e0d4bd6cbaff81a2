"""Connections through the management API."""

import pytest
from django.db import connection

from relayport.console.links import admin_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.models import Connection
from tests.fixtures.receivers import Receiver
from tests.tools.sources.shop import SECRET, data

PATH = "tenants/acme/connections/"


@pytest.fixture
def fields(acme, source, receiver):
    return {
        "source": "shop",
        "base_url": receiver.url,
        "auth": "bearer",
        "secret": SECRET,
        "headers": {"X-Region": "s3cr3t-region"},
        "fixed_arguments": {"account": "s3cr3t-account"},
    }


def test_secrets_are_never_shown_stored_in_clear_or_logged(api, as_admin, fields):
    made = api.post(PATH, fields)
    assert made.status_code == 201
    pages = [as_admin.get(admin_url(each)) for each in (Connection, Connection.objects.get())]
    assert [page.status_code for page in pages] == [200, 200]
    seen = [made.text, api.get(PATH).text, *(page.text for page in pages)]
    stored = [*Connection.objects.values(), *AuditEntry.objects.values()]
    assert "s3cr3t" not in str(seen + stored)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"secret": ""}, "needs it"),
        ({"secret": "Bearer x"}, "without the word Bearer"),
        ({"base_url": "http://10.0.0.1/"}, "RELAYPORT_OUTBOUND_ALLOW"),
        ({"base_url": "ftp://127.0.0.1/"}, "base_url"),
        ({"headers": {"Host": "x"}}, "itself"),
        ({"headers": {"X-A": "line\nbreak"}}, "headers"),
        ({"token_parameters": {"audience": "x"}}, "has none"),
        ({"fixed_arguments": {"acount": "1"}}, "No tool has the fixed argument acount"),
        ({"source": "nowhere"}, "source"),
    ],
)
def test_an_unfit_connection_is_refused_with_its_cause(api, fields, changes, said):
    refusal = api.post(PATH, fields | changes)
    assert refusal.status_code == 400 and said in refusal.text
    assert not Connection.objects.exists()


def test_a_stored_secret_cannot_be_sent_to_another_host(api, upstream):
    with Receiver() as elsewhere:
        moved = api.patch(f"{PATH}{upstream.connection.pk}/", {"base_url": elsewhere.url})
    assert moved.status_code == 400 and "again" in moved.text


def test_calls_keep_the_status_and_a_new_credential_clears_it(acme, api, as_admin, upstream):
    own = f"{PATH}{upstream.connection.pk}/"

    def status_after(reply):
        upstream.default = reply
        acme.call("widgets.list")
        return api.get(own).json()["status"]

    assert api.get(own).json()["status"] == "untested"
    replies = (data([]), data({}, 500), data({}, 401), data({}, 404), data([]), data({}, 401))
    ok, broken = "ok", "needs_reconnect"
    assert list(map(status_after, replies)) == [ok, ok, broken, broken, ok, broken]

    assert api.get("overview/").json()["needs_a_person"]["refused_connections"] == 1
    link = admin_url(Connection, status=broken)
    assert link in as_admin.get("/admin/").text and upstream.url in as_admin.get(link).text
    assert upstream.url not in as_admin.get(admin_url(Connection, status=ok)).text
    assert api.patch(own, {"pass_actor": True}).json()["status"] == broken
    assert api.patch(own, {"secret": "another"}).json()["status"] == "untested"


def test_the_usual_call_writes_nothing_to_its_connection(acme, upstream):
    upstream.default = data([])
    acme.call("widgets.list")
    writes = []

    def note(execute, sql, *rest):
        if "relayport_sources_connection" in sql and "UPDATE" in sql:
            writes.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        assert acme.call("widgets.list").outcome == "ok" and not writes
        upstream.default = data({}, 401)
        assert acme.call("widgets.list").outcome == "conflict" and writes
