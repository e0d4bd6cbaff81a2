from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.db.models.functions import Now
from django.utils import timezone
from standardwebhooks import WebhookVerificationError

from relayport_events import sweeps
from relayport_events.endpoints import (
    create_endpoint,
    delete_endpoint,
    rotate_secret,
    update_endpoint,
)
from relayport_events.erasure import erase_event_data
from relayport_events.models import Attempt, Delivery, Endpoint, Event
from relayport_events.outbox import emit
from relayport_events.resending import replay, resend, send_test_event
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.models import Tenant
from tests.fixtures.receivers import answer

LONG_AGO = timezone.now() - timedelta(days=365)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("url", "example.com/hook", "http://"),
        ("event_types", ["parcel.sent"], "parcel.sent.*Choose from.*parcels.sent"),
        ("headers", {"Webhook-Id": "1"}, "sets the header"),
        ("headers", {"X Key": "1"}, "header name"),
        ("headers", {"X-Key": "a\nb"}, "one line"),
        ("headers", {"X-Key": "a" * 9000}, "8192"),
    ],
)
def test_bad_values_are_refused_on_create_and_on_change(shop, hook, receiver, field, value, cause):
    with pytest.raises(ValidationError, match=f"{field}.*{cause}"):
        create_endpoint(SYSTEM, shop, **{"url": receiver.url, field: value})
    with pytest.raises(ValidationError, match=f"{field}.*{cause}"):
        update_endpoint(SYSTEM, hook.endpoint, **{field: value})


def test_secrets_and_header_values_are_neither_stored_in_clear_nor_logged(shop, receiver):
    endpoint, first = create_endpoint(SYSTEM, shop, url=receiver.url, headers={"X-Key": "hush-1"})
    update_endpoint(SYSTEM, endpoint, headers={"X-Key": "hush-2"})
    second = rotate_secret(SYSTEM, endpoint).secret
    stored = str([*Endpoint.objects.values(), *AuditEntry.objects.values()])
    assert "X-Key" in stored
    assert not any(secret in stored for secret in (first, second, "hush-1", "hush-2"))


def test_both_secrets_verify_during_the_overlap_only(shop, hook, receiver, work):
    new = rotate_secret(SYSTEM, hook.endpoint).secret
    emit(shop, "parcels.sent", {})
    work()
    Endpoint.objects.update(previous_secret_expires_at=Now())
    emit(shop, "parcels.sent", {})
    work()
    during, later = receiver.requests
    assert during.verified(hook.secret) == during.verified(new)
    assert later.verified(new)
    with pytest.raises(WebhookVerificationError):
        later.verified(hook.secret)
    sweeps.forget_leases_and_old_secrets()
    assert Endpoint.objects.get().previous_secret_ciphertext == ""


def test_events_wait_for_replay_while_the_endpoint_is_off(shop, hook, receiver, work):
    before = emit(shop, "parcels.sent", {})
    update_endpoint(SYSTEM, hook.endpoint, enabled=False)
    during = emit(shop, "parcels.sent", {})
    with pytest.raises(ValidationError, match="Switch it on"):
        replay(SYSTEM, hook.endpoint)

    update_endpoint(SYSTEM, hook.endpoint, enabled=True)
    later = emit(shop, "parcels.sent", {})
    work()
    assert receiver.ids() == [later]
    assert replay(SYSTEM, hook.endpoint) == 2
    work()
    assert receiver.ids() == [later, before, during]


def test_replay_since_a_date_covers_events_from_before_the_endpoint(shop, receiver, work):
    emit(shop, "parcels.sent", {}, id="too-old")
    Event.objects.update(created_at=LONG_AGO - timedelta(seconds=1))
    emit(shop, "parcels.sent", {}, id="early")
    emit(shop, "vans.left", {}, id="unwanted")
    emit(Tenant.objects.create(slug="other", name="Other"), "parcels.sent", {}, id="foreign")
    endpoint = create_endpoint(SYSTEM, shop, url=receiver.url, event_types=["parcels.*"]).endpoint
    emit(shop, "parcels.sent", {}, id="late")
    work()

    assert replay(SYSTEM, endpoint, LONG_AGO, only_undelivered=True) == 1
    work()
    assert receiver.ids() == ["late", "early"]
    assert replay(SYSTEM, endpoint, LONG_AGO) == 2
    work()
    assert sorted(receiver.ids()) == ["early", "early", "late", "late"]


def test_a_test_event_goes_to_one_endpoint_whatever_its_filter(shop, hook, receiver, work):
    picky, secret = create_endpoint(SYSTEM, shop, url=receiver.url, event_types=["vans.left"])
    delivery = send_test_event(SYSTEM, picky)
    assert replay(SYSTEM, hook.endpoint, LONG_AGO) == 0
    work()
    resend(SYSTEM, delivery)
    work()
    first, again = (request.verified(secret) for request in receiver.requests)
    assert first == again
    assert first["type"] == "relayport.test"


def test_mending_the_url_retries_at_once(shop, hook, receiver, work):
    receiver.script = [answer(404)]
    emit(shop, "parcels.sent", {})
    work()
    update_endpoint(SYSTEM, hook.endpoint, url=f"{receiver.url}/mended")
    work()
    assert [request.path for request in receiver.requests] == ["/hook", "/hook/mended"]


def test_deleting_an_endpoint_keeps_the_events(shop, hook, work):
    emit(shop, "parcels.sent", {})
    work()
    delete_endpoint(SYSTEM, hook.endpoint)
    counts = [model.objects.count() for model in (Endpoint, Delivery, Attempt, Event)]
    assert counts == [0, 0, 0, 1]


def test_erasure_empties_data_and_replies_and_stops_sending(shop, hook, receiver, work):
    call_id = uuid4()
    receiver.script = [answer(200, b"thanks, Ada"), answer(500, b"no such Ada")]
    for _ in range(2):
        emit(shop, "parcels.sent", {"to": "Ada"}, call_id=call_id)
    work()
    kept = emit(shop, "parcels.sent", {"to": "Bo"}, call_id=uuid4())

    assert "Ada" in str(list(Event.objects.values()))
    assert "Ada" in str(list(Attempt.objects.values()))
    assert erase_event_data([call_id]) == 2
    assert "Ada" not in str([*Event.objects.values(), *Attempt.objects.values()])
    with pytest.raises(ValidationError, match="erased"):
        resend(SYSTEM, Delivery.objects.earliest("pk"))
    replay(SYSTEM, hook.endpoint, LONG_AGO)
    work(retry=True)
    assert receiver.ids()[2:] == [kept]


@pytest.mark.parametrize("enabled", [True, False])
def test_retention_spares_what_is_undelivered(shop, hook, work, enabled):
    kept = {"pending", "held", "failed", "new"}
    for status in Delivery.Status.values:
        emit(shop, "parcels.sent", {}, id=status)
        work()
    for status in Delivery.Status.values:
        Delivery.objects.filter(event__public_id=status).update(status=status)
    Event.objects.update(created_at=Now() - timedelta(days=31))
    Endpoint.objects.update(enabled=enabled)
    emit(shop, "parcels.sent", {}, id="new")

    assert not sweeps.expire_events()
    assert set(Event.objects.values_list("public_id", flat=True)) == kept
    assert (Delivery.objects.count(), Attempt.objects.count()) == (len(kept), len(kept) - 1)
