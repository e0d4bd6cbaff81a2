"""Endpoints and deliveries in admin and the management API."""

import re

from relayport.console.links import admin_url
from relayport.sdk import emit
from relayport_events.models import Endpoint
from tests.fixtures.forms import OpenForm
from tests.fixtures.receivers import answer

ENDPOINTS = "tenants/shop/endpoints/"
NEW = "/admin/relayport_events/endpoint/add/?tenant=shop"


def test_an_endpoints_life_through_the_api(api, shop, receiver, work):
    fields = {"url": receiver.url, "event_types": ["parcels.*"], "headers": {"X-Key": "s3cr3t"}}
    made = api.post(ENDPOINTS, fields).json()
    one = f"{ENDPOINTS}{made['id']}/"
    assert api.post(f"{one}test/").status_code == 202
    work()
    assert receiver.requests[0].verified(made["secret"])["type"] == "relayport.test"
    shown = api.get(one)
    assert shown.json()["health"] == "healthy" and shown.json()["header_names"] == ["X-Key"]
    assert "s3cr3t" not in shown.text and made["secret"] not in shown.text

    receiver.script.append(answer(503, b"Busy"))
    event_id = emit(shop, "parcels.sent", {"no": 1}, id="order/1")
    work()
    [waiting] = api.get(f"{one}deliveries/", {"status": "pending"}).json()["results"]
    assert [(a["status_code"], a["reply"]) for a in waiting["attempts"]] == [(503, "Busy")]

    rotated = api.post(f"{one}rotate/").json()
    api.post(f"{one}deliveries/{waiting['id']}/resend/")
    work()
    for secret in (made["secret"], rotated["secret"]):
        assert receiver.requests[-1].verified(secret)["id"] == event_id
    event = api.get(f"tenants/shop/events/{event_id}/").json()
    assert (event["data"], event["deliveries"][0]["status"]) == ({"no": 1}, "delivered")

    assert api.post(f"{one}replay/", {"since": "2020-01-01"}).json() == {"queued": 1}
    assert api.delete(one).status_code == 204
    assert len(api.get("tenants/shop/events/", {"type": "parcels.sent"}).json()["results"]) == 1


def test_admin_holds_events_while_an_endpoint_is_off_and_replays_them(
    as_admin, shop, receiver, work
):
    fields = {"url": receiver.url, "headers": "X-Key: s3cr3t"}
    secret = re.search(r"whsec_[\w+/=]+", as_admin.post(NEW, fields).text)[0]
    page = f"/admin/relayport_events/endpoint/{shop.endpoints.get().pk}/"
    as_admin.post(f"{page}change/", {"url": receiver.url, "description": "Ours"})
    as_admin.post(f"{page}off/")
    emit(shop, "parcels.sent", {})
    work()
    assert not receiver.requests and "Switch it on first" in as_admin.post(f"{page}replay/").text

    assert "Replay them" in as_admin.post(f"{page}on/", follow=True).text
    assert "1 event is queued" in as_admin.post(f"{page}replay/", follow=True).text
    work()
    [sent] = receiver.requests
    assert sent.verified(secret) and sent.headers["x-key"] == "s3cr3t"


def test_a_refused_url_names_the_setting_that_would_allow_it(api, as_admin, shop):
    fields = {"url": "http://10.0.0.1/"}
    for refusal in (api.post(ENDPOINTS, fields), as_admin.post(NEW, fields)):
        assert "RELAYPORT_OUTBOUND_ALLOW" in refusal.text
    assert not shop.endpoints.exists()


def test_a_replay_with_no_date_sends_what_waits_after_an_outage(
    as_support, shop, hook, receiver, work
):
    receiver.default = answer(503)
    for _ in range(3):
        emit(shop, "parcels.sent", {})
    work()
    receiver.default = answer()
    said = as_support.post(admin_url(hook.endpoint, "replay"), follow=True).text
    assert "3 events are queued" in said
    work()
    assert [each.status for each in hook.endpoint.deliveries.all()] == ["delivered"] * 3
    shown = as_support.get(admin_url(shop.events.earliest("pk"))).text
    assert "<strong>503</strong>" in shown and "Send again" in shown


def test_a_double_click_makes_one_endpoint_and_deletes_it_without_an_error(
    as_admin, shop, receiver
):
    form = OpenForm(as_admin, admin_url(Endpoint, "add", tenant="shop"))
    assert form.send(url=receiver.url).text == form.send(url=receiver.url).text
    form = OpenForm(as_admin, admin_url(shop.endpoints.get(), "delete"))
    assert [form.send(follow=True).status_code for _ in range(2)] == [200, 200]
    assert not shop.endpoints.exists()
