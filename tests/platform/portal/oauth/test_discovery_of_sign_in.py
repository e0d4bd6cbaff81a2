import re
from types import ModuleType

import pytest
from django.urls import include, path

from relayport.embedding.project_checks import well_known_urls
from tests.fixtures.oauth import ORIGIN, sent_back


def host_urls(*patterns):
    module = ModuleType("host_urls")
    module.urlpatterns = [path("ai/relayport/", include("relayport.urls")), *patterns]
    return module


@pytest.mark.parametrize("prefix", ["", "/ai/relayport"])
def test_a_client_finds_everything_from_the_401(oauth, client, settings, prefix):
    if prefix:
        settings.ROOT_URLCONF = host_urls(path("", include("relayport.well_known_urls")))
    oauth.prefix = prefix
    assert list(well_known_urls()) == []

    refused = client.post(oauth.resource, {}, "application/json")
    [url] = re.fullmatch('Bearer resource_metadata="(.*)"', refused["WWW-Authenticate"]).groups()
    assert url == f"{ORIGIN}/.well-known/oauth-protected-resource{prefix}/t/acme/mcp"
    resource = client.get(url).json()
    assert resource["resource"] == oauth.resource
    assert resource["authorization_servers"] == [ORIGIN + prefix]
    server = client.get(f"/.well-known/oauth-authorization-server{prefix}").json()
    assert server["issuer"] == ORIGIN + prefix
    assert server["token_endpoint"] == f"{ORIGIN}{prefix}/oauth/token"
    assert server["code_challenge_methods_supported"] == ["S256"]

    answer = sent_back(oauth.browser.post(oauth.url(), {"allow": "1"}))
    assert (answer["iss"], answer["state"]) == (server["issuer"], "a b&c")
    assert oauth.exchange(answer["code"]).status_code == 200


def test_a_host_is_told_of_the_second_include(settings):
    settings.ROOT_URLCONF = host_urls()
    [warning] = well_known_urls()
    assert "relayport.well_known_urls" in warning.hint


def test_metadata_needs_no_database_and_so_reveals_no_tenant(client):
    found = client.get("/.well-known/oauth-protected-resource/t/nobody/mcp")
    assert found.json()["resource"] == f"{ORIGIN}/t/nobody/mcp"
    assert client.get("/.well-known/oauth-authorization-server/other").status_code == 404


@pytest.mark.parametrize(
    "url", ["/oauth/token", "/oauth/register", "/.well-known/oauth-authorization-server"]
)
def test_a_web_page_may_call_the_endpoints(client, url):
    preflight = client.options(url, headers={"Origin": "https://app.example"})
    assert (preflight.status_code, preflight["Access-Control-Allow-Origin"]) == (204, "*")
    assert client.get(url)["Access-Control-Allow-Origin"] == "*"


def test_a_reader_that_writes_is_told_which_scopes_to_ask_for(oauth):
    reader = oauth.connector.holding(oauth.tokens(scope="read")["access_token"])
    answer = reader.call("inventory.adjust", {})
    assert answer.status == 403
    assert 'error="insufficient_scope", scope="read write"' in answer.headers["WWW-Authenticate"]
    assert "resource_metadata=" in answer.headers["WWW-Authenticate"]
