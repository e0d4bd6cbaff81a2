import json
import socket
import threading
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from celery import Celery
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from hypothesis import given
from hypothesis import strategies as st

from relayport_events.endpoints import create_endpoint
from relayport_events.models import Delivery, Event
from relayport_events.outbox import MAX_DATA_BYTES, emit, events_json, new_event
from relayport_events.types import declare, declared_types
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.base import wakeups
from relayport_tenants.base.errors import InvalidArguments
from relayport_tenants.models import Tenant
from tests.fixtures.waiting import wait_until


def nested(depth):
    data = {}
    for _ in range(depth):
        data = {"a": data}
    return data


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"type": "parcels.eaten"}, "not declared.*parcels.sent"),
        ({"type": "relayport.test"}, "not declared"),
        ({"data": [1]}, "must be an object"),
        ({"data": None}, "must be an object"),
        ({"data": {"a": "\0"}}, "NUL"),
        ({"data": {"\\\0": 1}}, "NUL"),
        ({"data": {"a": "\ud800"}}, "JSON"),
        ({"data": {"a": object()}}, "JSON"),
        ({"data": nested(2000)}, "JSON"),
        ({"data": {"a": "x" * (MAX_DATA_BYTES - 7)}}, "256 KB"),
        *(({"id": id}, "event id") for id in ("", "a b", "a\n", "订单", "x" * 201, 7)),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(event, cause):
    with pytest.raises(InvalidArguments, match=cause):
        new_event(**{"type": "parcels.sent", "data": {}, **event})


def test_data_of_exactly_256_kb_is_accepted():
    assert len(new_event("parcels.sent", {"a": "x" * (MAX_DATA_BYTES - 8)}).data) == 256 * 1024


@given(st.lists(st.sampled_from(["\\", "u0000", "\0", '"', "汉"])).map("".join))
def test_only_a_real_nul_is_refused(text):
    if "\0" in text:
        with pytest.raises(InvalidArguments):
            new_event("parcels.sent", {"a": text})
    else:
        assert json.loads(new_event("parcels.sent", {"a": text}).data) == {"a": text}


def test_types_come_from_code_and_from_the_setting(settings):
    settings.RELAYPORT_EVENT_TYPES = ["invoices.paid"]
    assert {"invoices.paid", "parcels.sent"} <= set(declared_types())
    with pytest.raises(ImproperlyConfigured, match="Parcels Sent"):
        declare("Parcels Sent")


def test_data_keeps_its_order_its_digits_and_the_tenants_offset(shop):
    data = {"z": Decimal("0.10000000000000000001"), "at": datetime(2026, 1, 1, tzinfo=UTC)}
    emit(shop, "parcels.sent", data)
    stored = Event.objects.get().data_json
    assert stored == '{"z":0.10000000000000000001,"at":"2026-01-01T08:00:00+08:00"}'


def test_an_event_is_undone_with_its_transaction(shop, hook):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        emit(shop, "parcels.sent", {})
        raise ZeroDivisionError
    assert (Event.objects.count(), Delivery.objects.count()) == (0, 0)


def test_a_repeated_id_is_the_same_event_within_a_tenant_only(shop, hook):
    other = Tenant.objects.create(slug="other", name="Other")
    for tenant, number in ((shop, 1), (shop, 1), (other, 3)):
        assert emit(tenant, "parcels.sent", {"n": number}, id="p-1") == "p-1"
    assert [event.data["n"] for event in Event.objects.order_by("pk")] == [1, 3]
    assert Delivery.objects.get().event.tenant == shop


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ([], {"parcels.sent", "parcels.lost", "vans.left"}),
        (["*"], {"parcels.sent", "parcels.lost", "vans.left"}),
        (["parcels.*"], {"parcels.sent", "parcels.lost"}),
        (["parcels.lost", "vans.left"], {"parcels.lost", "vans.left"}),
    ],
)
def test_an_endpoint_gets_the_types_that_it_asks_for(shop, receiver, wanted, expected):
    create_endpoint(SYSTEM, shop, url=receiver.url, event_types=wanted)
    for name in ("parcels.sent", "parcels.lost", "vans.left"):
        emit(shop, name, {})
    assert set(Delivery.objects.values_list("event__type", flat=True)) == expected


def test_a_burst_does_not_fill_the_queue_with_wake_ups(shop, hook):
    def store():
        with connection.cursor() as cursor:
            events = events_json([new_event("parcels.sent", {})])
            cursor.execute("SELECT relayport_store_events(%s, NULL, '', %s)", [shop.pk, events])
            return cursor.fetchone()[0]

    to_wake = [store() for _ in range(30)]
    assert to_wake[0] == [hook.endpoint.pk]
    assert not any(to_wake[10:])
    assert Delivery.objects.count() == 30


@pytest.mark.django_db(transaction=True)
def test_one_tenants_writers_do_not_wait_for_one_another(shop, hook):
    def emit_elsewhere():
        emit(shop, "parcels.lost", {})
        connection.close()

    with transaction.atomic():
        emit(shop, "parcels.sent", {})
        other = threading.Thread(target=emit_elsewhere)
        other.start()
        other.join(10)
        assert Delivery.objects.count() == 2


def test_waking_returns_while_the_broker_hangs(monkeypatch, caplog):
    publisher = wakeups._Publisher()
    monkeypatch.setattr(wakeups, "_publisher", lambda: publisher)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        app = Celery(broker=f"redis://127.0.0.1:{silent.getsockname()[1]}", set_as_current=False)
        task = app.task(name="nothing", shared=False)(nested)
        for _ in range(50):
            wakeups.wake(task)
        assert "Could not wake" not in caplog.text
        wait_until(lambda: "Could not wake" in caplog.text and publisher.waiting.empty())
    assert caplog.text.count("Could not wake") == 1
