import base64
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from authlib.integrations.requests_client import OAuth2Session
from django.utils import timezone

from relayport_tenants.credentials import clients
from relayport_tenants.models import OAuthClient, Token
from relayport_tenants.sweeps import expire_oauth_tokens
from relayport_tenants.tenants import update_tenant
from tests.fixtures.calls import TESTER

FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def issued(acme, redis_server):
    return clients.create_client(TESTER, acme.tenant, name="OrgRelay", scopes=["read", "write"])


@pytest.fixture
def ask(client, issued):
    def ask(**changes):
        form = {
            "grant_type": "client_credentials",
            "client_id": issued.client.client_id,
            "client_secret": issued.secret,
        }
        return client.post("/oauth/token", urlencode(form | changes), FORM)

    return ask


def holding(connector, response):
    return replace(connector, token=response.json()["access_token"])


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_an_ordinary_library_gets_a_token_and_calls_a_tool(live_server, acme, issued, method):
    auth = replace(acme, url=live_server.url).manifest()["auth"]
    assert auth["type"] == "oauth2"
    with OAuth2Session(issued.client.client_id, issued.secret, method) as session:
        session.trust_env = False
        session.fetch_token(auth["token_url"], grant_type="client_credentials")
        response = session.post(f"{live_server.url}/t/acme/tools/probes.change", json={})
    assert response.json()["ok"]


def test_the_manifest_asks_only_for_scopes_that_a_client_can_get(acme):
    clients.create_client(TESTER, acme.tenant, name="Reader", scopes=["read"])
    assert acme.manifest()["auth"]["scopes"] == ["read"]
    clients.create_client(TESTER, acme.tenant, name="Writer", scopes=["events", "write"])
    assert acme.manifest()["auth"]["scopes"] == ["read", "write", "events"]
    OAuthClient.objects.filter(name="Writer").update(revoked_at=timezone.now())
    assert acme.manifest()["auth"]["scopes"] == ["read"]


def test_a_token_is_short_lived_and_can_be_narrowed(connector, globex, ask):
    response = ask(scope="read")
    assert response["Cache-Control"] == "no-store"
    assert (response.json()["expires_in"], response.json()["scope"]) == (900, "read")
    reader = holding(connector, response)
    assert (reader.on_hand(), reader.call("probes.change").code) == (1000, "forbidden")
    assert holding(globex, response).call("probes.echo").status == 401

    Token.objects.filter(client__isnull=False).update(expires_at=timezone.now())
    assert reader.call("probes.echo").status == 401
    expire_oauth_tokens()
    assert not Token.objects.filter(client__isnull=False).exists()


@pytest.mark.parametrize(
    ("changes", "status", "error"),
    [
        ({"client_secret": "wrong"}, 401, "invalid_client"),
        ({"client_secret": ""}, 401, "invalid_client"),
        ({"client_secret": "é\0"}, 401, "invalid_client"),
        ({"client_id": "\0"}, 401, "invalid_client"),
        ({"client_id": "nobody"}, 401, "invalid_client"),
        ({"scope": "events"}, 400, "invalid_scope"),
        ({"scope": "\0"}, 400, "invalid_scope"),
        ({"grant_type": "password"}, 400, "unsupported_grant_type"),
        ({"grant_type": ""}, 400, "invalid_request"),
    ],
)
def test_errors_follow_rfc_6749(ask, changes, status, error):
    response = ask(**changes)
    assert (response.status_code, response.json()["error"]) == (status, error)


@pytest.mark.parametrize(
    "body", [b"", b'{"grant_type": "client_credentials"}', b"\xff%zz", b"a=1&a=2"]
)
@pytest.mark.parametrize("basic", ["", "!", base64.b64encode(b"\xff:\0").decode()])
def test_nonsense_is_a_4xx(client, issued, body, basic):
    response = client.post(
        "/oauth/token/?x=%", body, FORM, headers={"Authorization": f"Basic {basic}"}
    )
    assert response.status_code in (400, 401)
    assert response.json()["error"] in (
        "invalid_request",
        "invalid_client",
        "unsupported_grant_type",
    )


def test_an_old_secret_works_during_the_overlap_only(ask, issued):
    new = clients.rotate_client_secret(TESTER, issued.client, timedelta(hours=1))
    assert ask().status_code == ask(client_secret=new.secret).status_code == 200
    OAuthClient.objects.update(previous_secret_expires_at=timezone.now())
    assert (ask().status_code, ask(client_secret=new.secret).status_code) == (401, 200)


def test_revoking_a_client_ends_its_tokens(acme, ask, issued):
    holder = holding(acme, ask())
    clients.revoke_client(TESTER, issued.client)
    assert holder.call("probes.echo").status == ask().status_code == 401


def test_a_suspended_tenants_client_gets_no_token(acme, ask):
    update_tenant(TESTER, acme.tenant, status="suspended")
    assert ask().json()["error"] == "unauthorized_client"


def test_a_clients_tokens_share_one_rate_limit(acme, ask, issued):
    clients.update_client(TESTER, issued.client, rate_limit_per_minute=1)
    assert [holding(acme, ask()).call("probes.echo").status for _ in range(2)] == [200, 429]


def test_guessing_is_throttled(ask, settings):
    settings.RELAYPORT_OAUTH_REQUESTS_PER_MINUTE = 2
    responses = [ask(client_secret="guess") for _ in range(3)]
    assert [each.status_code for each in responses] == [401, 401, 429]
    assert responses[-1]["Retry-After"]
