"""Stored headers are secrets for one host."""

import pytest
from django.core.exceptions import ValidationError

from relayport.console.links import admin_url
from relayport_events.endpoints import create_endpoint, update_endpoint
from relayport_tenants.audit.changes import SYSTEM
from tests.fixtures.forms import OpenForm

URL, ELSEWHERE = "http://127.0.0.1/in", "http://127.0.0.1:9/in"
HEADERS = {"Authorization": "Bearer sample"}


@pytest.fixture
def endpoint(shop):
    shop.outbound_allow = ["127.0.0.0/8"]
    shop.save()
    return create_endpoint(SYSTEM, shop, url=URL, headers=HEADERS).endpoint


def stored(endpoint):
    endpoint.refresh_from_db()
    return endpoint.url, endpoint.headers


@pytest.mark.parametrize("url", [ELSEWHERE, "https://127.0.0.1/in", "http://127.0.0.2/in"])
def test_another_host_scheme_or_port_needs_the_headers_again(endpoint, url):
    with pytest.raises(ValidationError, match="Authorization"):
        update_endpoint(SYSTEM, endpoint, url=url)
    assert stored(endpoint) == (URL, HEADERS)
    update_endpoint(SYSTEM, endpoint, url=url, headers=HEADERS)
    assert stored(endpoint) == (url, HEADERS)


def test_another_path_keeps_them(endpoint):
    update_endpoint(SYSTEM, endpoint, url="http://127.0.0.1:80/other")
    assert stored(endpoint) == ("http://127.0.0.1:80/other", HEADERS)


def test_the_api_asks_for_them(api, endpoint):
    one = f"tenants/shop/endpoints/{endpoint.pk}/"
    assert list(api.patch(one, {"url": ELSEWHERE}).json()["error"]["fields"]) == ["headers"]
    api.patch(one, {"url": ELSEWHERE, "headers": {}})
    assert stored(endpoint) == (ELSEWHERE, {})


def test_admin_asks_for_them(as_admin, endpoint):
    form = OpenForm(as_admin, admin_url(endpoint))
    assert "Give them again" in form.send(url=ELSEWHERE).text
    assert stored(endpoint) == (URL, HEADERS)
    form.send(url=ELSEWHERE, remove_headers="on")
    assert stored(endpoint) == (ELSEWHERE, {})


def test_a_stale_form_neither_moves_it_back_nor_gives_headers_to_an_unseen_host(as_admin, endpoint):
    form = OpenForm(as_admin, admin_url(endpoint))
    update_endpoint(SYSTEM, endpoint, url=ELSEWHERE, headers={})
    assert "The URL changed" in form.send(headers="X-Key: for the old host").text
    form.send(description="Renamed")
    assert (stored(endpoint), endpoint.description) == ((ELSEWHERE, {}), "Renamed")
