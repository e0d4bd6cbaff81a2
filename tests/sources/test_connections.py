"""Connections through the management API, and signing in to upstreams with OAuth."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest
from django.db import connections
from django.utils import timezone

from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.models import Connection
from tests.fixtures.receivers import Receiver, after
from tests.sources.shop import SECRET, connect, data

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
    pages = [as_admin.get(f"/admin/{PATH}{rest}") for rest in ("", f"{made.json()['id']}/")]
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


@pytest.mark.parametrize(("reply", "passed"), [(data([]), True), (data({}, 401), False)])
def test_testing_a_connection_makes_one_read(api, upstream, reply, passed):
    upstream.default = reply
    assert api.post(f"{PATH}{upstream.connection.pk}/test/").json()["test_passed"] is passed
    assert [sent.method for sent in upstream.requests] == ["GET"]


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
    connect(acme, source, receiver.url, token_url=issuer.url, client_id="relay", **fields)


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
    assert refusal.code == "upstream_error" and "invalid_client" in refusal.message
    assert "s3cr3t" not in refusal.message and not receiver.requests
