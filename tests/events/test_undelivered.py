"""An event that did not arrive needs a person, and is kept until one decides."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now

from relayport_events import sweeps
from relayport_events.delivery.backlog import undelivered
from relayport_events.delivery.retries import SCHEDULE
from relayport_events.endpoints import update_endpoint
from relayport_events.models import Delivery, Event
from relayport_events.outbox import emit
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.receivers import answer


@pytest.fixture
def refused(shop, hook, receiver, work):
    """The delivery of the one event that the receiver refused to the end, a month ago."""

    def refuse_one(handler):
        answer(400 if handler.headers["webhook-id"] == "odd" else 200)(handler)

    receiver.default = refuse_one
    emit(shop, "parcels.sent", {}, id="odd")
    for _ in range(len(SCHEDULE) + 1):
        work(retry=True)
        emit(shop, "parcels.sent", {})
        work()
    Event.objects.update(created_at=Now() - timedelta(days=31))
    return Delivery.objects.get(status="failed")


def standing(api, endpoint):
    """The endpoint's health, and how many endpoints the home page counts."""
    health = api.get(f"tenants/shop/endpoints/{endpoint.pk}/").json()["health"]
    assert health == endpoint.tenant.endpoints.get().health
    return health, api.get("overview/").json()["needs_a_person"]["undelivered_events"]


def kept():
    sweeps.expire_events()
    return list(Event.objects.values_list("public_id", flat=True))


def test_it_is_shown_and_kept_until_it_is_sent_again(refused, api, as_admin, receiver, work):
    endpoint = refused.endpoint
    assert (standing(api, endpoint), kept()) == (("undelivered", 1), ["odd"])
    assert not api.get("endpoints/", {"health": "healthy"}).json()["results"]
    assert "Endpoints with undelivered events" in as_admin.get("/admin/").text
    page = as_admin.get(f"/admin/relayport_events/endpoint/{endpoint.pk}/change/").text
    assert "Needs a person" in page and "Healthy" not in page

    receiver.default = answer()
    api.post(f"tenants/shop/endpoints/{endpoint.pk}/deliveries/{refused.pk}/resend/")
    assert kept() == ["odd"]
    work()
    assert (standing(api, endpoint), kept()) == (("healthy", 0), [])


def test_a_person_discards_it_on_the_record(refused, api):
    deliveries = f"tenants/shop/endpoints/{refused.endpoint_id}/deliveries"
    arrived = Delivery.objects.filter(status="delivered").first()
    assert api.post(f"{deliveries}/{arrived.pk}/discard/").status_code == 400
    assert api.post(f"{deliveries}/{refused.pk}/discard/").json()["status"] == "discarded"
    assert '"odd"' in AuditEntry.objects.get(tool="endpoint.discard").arguments_json
    assert (standing(api, refused.endpoint), kept()) == (("healthy", 0), [])


def test_events_that_were_held_and_never_replayed_need_a_person(shop, hook, api, as_support):
    update_endpoint(SYSTEM, hook.endpoint, enabled=False)
    emit(shop, "parcels.sent", {})
    assert (standing(api, hook.endpoint), undelivered().count()) == (("off", 0), 0)
    update_endpoint(SYSTEM, hook.endpoint, enabled=True)
    waiting = emit(shop, "parcels.sent", {})
    assert (standing(api, hook.endpoint), undelivered().count()) == (("undelivered", 1), 1)

    as_support.post(f"/admin/relayport_events/endpoint/{hook.endpoint.pk}/discard/")
    Event.objects.update(created_at=Now() - timedelta(days=31))
    assert (standing(api, hook.endpoint), kept()) == (("untried", 0), [waiting])
    assert AuditEntry.objects.filter(tool="endpoint.discard_all").count() == 1
