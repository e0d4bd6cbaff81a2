from urllib.parse import urlsplit

import pytest
from django.test import Client

from relayport.portal.oauth.grants import grants_of
from tests.fixtures.oauth import CALLBACK, ORIGIN, sent_back
from tests.fixtures.portal import signed_in_member


def test_the_page_says_who_gets_what(oauth):
    oauth.register(client_name="<b>Sample</b>\u202e\0")
    response = oauth.browser.get(oauth.url(scope="read offline_access"))
    page = response.text
    assert "<bdi>&lt;b&gt;Sample&lt;/b&gt;</bdi>" in page
    assert "127.0.0.1:4000" in page and "acme (sample)" in page
    assert "Read the data" in page and "Write:" not in page
    assert "Write:" in oauth.browser.get(oauth.url()).text
    assert (page.count("<form"), page.count('name="allow"')) == (1, 1)
    assert response["X-Frame-Options"] == "DENY"


def test_a_consent_cannot_be_posted_from_elsewhere(oauth):
    browser = signed_in_member(oauth.member)
    browser.handler.enforce_csrf_checks = True
    assert browser.post(oauth.url(), {"allow": "1"}).status_code == 403
    form = {"allow": "1", "csrfmiddlewaretoken": browser.get(oauth.url()).context["csrf_token"]}
    assert browser.post(oauth.url(), form, HTTP_ORIGIN="https://other.example").status_code == 403
    assert "code" in sent_back(browser.post(oauth.url(), form))


def test_a_double_click_connects_once(oauth):
    _lost, delivered = oauth.code(), oauth.code()
    assert oauth.works(oauth.exchange(delivered).json())
    assert grants_of(oauth.member).count() == 1


def test_cancelling_tells_the_client(oauth):
    assert sent_back(oauth.browser.post(oauth.url(), {"deny": "1"}))["error"] == "access_denied"
    assert not oauth.member.tokens.exists()


def test_whoever_is_no_member_of_that_tenant_is_sent_to_sign_in(oauth, globex, admin_client):
    visits = [(Client(), "acme"), (admin_client, "acme")]
    for browser, slug in [*visits, (oauth.browser, "globex"), (oauth.browser, "nobody")]:
        url = oauth.url(resource=f"{ORIGIN}/t/{slug}/mcp")
        for response in (browser.get(url), browser.post(url, {"allow": "1"})):
            assert urlsplit(response["Location"]).path == f"/portal/{slug}/sign-in/"
            assert sent_back(response) == {"next": url}


def test_bad_requests_are_sent_back_with_their_error(oauth):
    for changes, error in [
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "é" * 43}, "invalid_request"),
        ({"response_type": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"response_type": "code token"}, "unsupported_response_type"),
        ({"scope": "read events"}, "invalid_scope"),
        ({"resource": None}, "invalid_target"),
        ({"resource": "https://other.example/t/acme/mcp"}, "invalid_target"),
        ({"resource": f"{oauth.resource}#x"}, "invalid_target"),
    ]:
        answer = sent_back(oauth.browser.post(oauth.url(**changes), {"allow": "1"}))
        assert (answer["error"], answer["state"], answer["iss"]) == (error, "a b&c", ORIGIN)
    assert not oauth.member.tokens.exists()


def test_an_unknown_client_or_address_makes_no_redirect(oauth):
    for changes in [
        {"client_id": "unknown"},
        {"client_id": None},
        {"client_id": "a\0"},
        {"client_id": b"\xff"},
        {"client_id": "https://[/x"},
        {"redirect_uri": [CALLBACK, CALLBACK]},
        {"redirect_uri": "https://other.example/callback", "resource": None},
        {"redirect_uri": f"{CALLBACK}/more"},
        {"redirect_uri": f"{CALLBACK}?more"},
        {"redirect_uri": f"{CALLBACK}\n"},
        {"redirect_uri": "http://127.0.0.1:4000@other.example/callback"},
        {"redirect_uri": "http://127.0.0.1:99999/callback"},
    ]:
        response = oauth.browser.get(oauth.url(**changes))
        assert (response.status_code, response.get("Location")) == (400, None), changes


@pytest.mark.parametrize(
    ("registered", "asked"),
    [
        ("http://localhost/cb", "http://localhost:5123/cb"),
        ("http://[::1]:1/cb", "http://[::1]:5123/cb"),
        ("cursor://sample.app/cb?a=1", "cursor://sample.app/cb?a=1"),
    ],
)
def test_a_native_app_gets_its_code(oauth, registered, asked):
    oauth.register(redirect_uris=[registered])
    response = oauth.browser.post(oauth.url(redirect_uri=asked), {"allow": "1"})
    assert response["Location"].startswith(asked)
    assert oauth.exchange(sent_back(response)["code"], redirect_uri=asked).status_code == 200
