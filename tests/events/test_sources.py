"""Events from tool calls, from the SDK and from `POST /t/{tenant}/events`."""

import pytest
from django.db import transaction

from relayport import sdk
from relayport_events.endpoints import create_endpoint
from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import TESTER

ORDER = {"customer": "Sample Buyer", "lines": [{"sku": "TEST-1", "quantity": 1}]}


@pytest.fixture
def heard(acme, receiver, work, settings):
    """Delivers what is due, and returns all that acme's endpoint has verified."""
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    secret = create_endpoint(TESTER, acme.tenant, url=receiver.url).secret

    def deliver():
        work()
        return [request.verified(secret) for request in receiver.requests]

    return deliver


def test_an_approved_write_sends_one_event_however_often_it_is_replayed(connector, globex, heard):
    for _ in range(2):
        order = connector.call("orders.create", ORDER, key="k1", approval="apr_7")
    assert globex.call("orders.create", ORDER).outcome == "ok"
    (event,) = heard()
    assert (event["type"], event["tenant"]) == ("orders.created", "acme")
    assert (event["data"]["order_no"], event["approval_id"]) == (order["id"], "apr_7")
    entry = AuditEntry.objects.get(approval_id="apr_7", outcome="ok")
    assert Event.objects.get(public_id=event["id"]).call_id == entry.call_id


def test_a_tool_that_emits_and_then_fails_sends_nothing(connector, heard):
    # The first line takes stock below its threshold before the second is refused.
    emptying = {"sku": "TEST-1", "quantity": connector.on_hand()}
    order = {**ORDER, "lines": [emptying, {"sku": "NO-SUCH", "quantity": 1}]}
    assert connector.call("orders.create", order).outcome == "not_found"
    assert heard() == []
    connector.call("orders.create", {**ORDER, "lines": [emptying]})
    assert [event["type"] for event in heard()] == ["inventory.low_stock", "orders.created"]


def test_vendor_code_emits_in_its_own_transaction(acme, heard):
    with transaction.atomic():
        sdk.emit("acme", "parcels.lost", {})
        transaction.set_rollback(True)
    with sdk.tenant_scope(acme.tenant):
        event_id = sdk.emit(acme.tenant, "parcels.sent", {})
    (event,) = heard()
    assert event["id"] == event_id
    assert "approval_id" not in event


def test_another_system_hands_in_an_event_once(acme, heard):
    event = {"type": "parcels.sent", "data": {"n": 1}, "id": "p-1"}
    assert acme.send("events", event).status_code == 403
    for _ in range(2):
        response = acme.with_token(scopes=["events"]).send("events", event)
        assert (response.status_code, response.json()) == (202, {"id": "p-1"})
    assert [(each["id"], each["data"]) for each in heard()] == [("p-1", {"n": 1})]


@pytest.mark.parametrize(
    "body",
    [
        {"type": "parcels.eaten", "data": {}},
        {"type": "parcels.sent", "data": "text"},
        {"type": "parcels.sent", "data": {"a": "x" * 300_000}},
        {"type": "parcels.sent", "data": {"a": "\0"}},
        {"type": "parcels.sent", "data": {}, "id": ["a"]},
        b'{"type": "parcels.sent", "data": {"a": NaN}}',
    ],
    ids=["undeclared", "no object", "too large", "NUL", "bad id", "NaN"],
)
def test_a_bad_event_from_another_system_is_invalid_arguments(acme, body):
    response = acme.with_token(scopes=["events"]).send("events", body)
    assert response.json()["error"]["code"] == "invalid_arguments"
    assert not Event.objects.exists()
