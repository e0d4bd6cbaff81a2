import base64
import json
import ssl
from datetime import timedelta

import pytest
from django.utils import timezone

from relayport.portal.models import RegisteredClient
from relayport.portal.sweeps import expire_registered_clients
from tests.fixtures.oauth import CALLBACK, refusal
from tests.fixtures.receivers import Receiver, answer


def test_bad_registrations_get_their_error(oauth):
    uris = ["javascript:alert(1)", "http://other.example/", "https://a.example/#x", "/cb", "", 7]
    for listed in [None, [], CALLBACK, [CALLBACK] * 11, *([uri] for uri in uris)]:
        assert refusal(oauth.register(redirect_uris=listed)) == (400, "invalid_redirect_uri")
    for bad in [
        {"body": b"["},
        {"body": b"[]"},
        {"body": b"[" * 9000},
        {"client_name": ["x"]},
        {"client_name": "x" * 20_000},
        {"grant_types": ["client_credentials"]},
        {"token_endpoint_auth_method": {"a": 1}},
    ]:
        assert refusal(oauth.register(**bad)) == (400, "invalid_client_metadata")


def test_a_client_that_asks_for_a_secret_must_show_it(oauth):
    secret = oauth.register(token_endpoint_auth_method="client_secret_post").json()["client_secret"]
    code = oauth.code()
    assert refusal(oauth.exchange(code)) == (401, "invalid_client")
    tokens = oauth.exchange(code, client_secret=secret).json()
    basic = base64.b64encode(f"{oauth.client_id}:{secret}".encode()).decode()
    refreshed = oauth.refresh(tokens, client_id=None, headers={"Authorization": f"Basic {basic}"})
    assert oauth.works(refreshed.json())


def test_registrations_are_limited_by_address_and_in_total(oauth, settings):
    settings.RELAYPORT_OAUTH_REGISTRATIONS_PER_MINUTE = 2
    assert [oauth.register().status_code for _ in range(3)] == [201, 201, 429]
    oauth.tokens()
    settings.RELAYPORT_OAUTH_REGISTRATIONS_PER_MINUTE = 10
    settings.RELAYPORT_OAUTH_MAX_UNUSED_CLIENTS = 3
    assert [oauth.register().status_code for _ in range(2)] == [201, 429]
    RegisteredClient.objects.update(created_at=timezone.now() - timedelta(hours=1))
    assert oauth.register().status_code == 201
    assert sorted(RegisteredClient.objects.values_list("was_used", flat=True)) == [False, True]


def test_only_unused_registrations_expire_soon(oauth):
    used = oauth.client_id
    oauth.tokens()
    oauth.register()
    for client in RegisteredClient.objects.all():
        client.expires_at -= timedelta(days=2)
        client.save()
    assert oauth.browser.get(oauth.url()).status_code == 400
    expire_registered_clients()
    assert [client.client_id for client in RegisteredClient.objects.all()] == [used]


@pytest.fixture
def publisher(oauth, certificate, settings):
    """The server of a client id metadata document."""
    settings.RELAYPORT_OUTBOUND_CA_FILE = str(certificate)
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Receiver(tls) as server:
        oauth.client_id = server.url
        server.default = document(server)
        yield server


def document(server, **changes):
    fields = {"client_id": server.url, "client_name": "Published", "redirect_uris": [CALLBACK]}
    return answer(body=json.dumps(fields | changes).encode())


def test_a_client_comes_by_its_metadata_document(oauth, publisher):
    publisher.default = document(
        publisher,
        token_endpoint_auth_method="private_key_jwt",
        token_endpoint_auth_methods_supported=["private_key_jwt", "none"],
    )
    assert "published by 127.0.0.1" in oauth.browser.get(oauth.url()).text
    assert oauth.works(oauth.refresh(oauth.tokens()).json())


def test_a_bad_document_makes_no_redirect(oauth, publisher):
    for reply in [
        document(publisher, client_id="https://other.example/client"),
        document(publisher, redirect_uris=["https://other.example/cb"]),
        document(publisher, token_endpoint_auth_method="private_key_jwt"),
        document(publisher, padding="x" * 20_000),
        answer(302, headers={"Location": publisher.url}),
        answer(body=b"<html>"),
    ]:
        publisher.default = reply
        assert oauth.browser.get(oauth.url()).status_code == 400
    assert len(publisher.requests) == 6


def test_documents_pass_the_outbound_guard(oauth, publisher, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = []
    response = oauth.browser.get(oauth.url())
    assert (response.status_code, publisher.requests) == (400, [])
    assert "RELAYPORT_OUTBOUND_ALLOW" not in response.text
