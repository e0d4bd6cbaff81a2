import pytest
from openapi_spec_validator import validate

from relayport import sdk
from relayport_events.models import Event
from relayport_tools.catalogue.switches import switch_tools
from tests.fixtures.calls import TESTER

EVENT = {"type": "orders.created", "data": {"order_no": "SO-1"}}


def test_the_openapi_document_describes_this_tenants_tools(acme, globex):
    switch_tools(TESTER, [acme.tenant], ["orders.get"], enabled=False)
    document = acme.send("openapi.json", method="GET").json()
    validate(document)
    assert document["servers"] == [{"url": "http://testserver/t/acme"}]
    assert set(document["paths"]) == {
        "/manifest",
        *(f"/tools/{name}" for name in acme.tool_names()),
    }
    assert "/tools/orders.get" not in document["paths"]
    assert "/tools/orders.get" in globex.send("openapi.json", method="GET").json()["paths"]


def test_an_event_is_handed_in_once_for_each_id(acme):
    system = acme.with_token(scopes=["events"])
    for _ in range(2):
        response = system.send("events", EVENT | {"id": 17})
        assert (response.status_code, response.json()) == (202, {"id": "17"})
    assert system.send("events", EVENT).status_code == 202
    assert Event.objects.filter(tenant=acme.tenant).count() == 2
    assert acme.send("events", EVENT).status_code == 403
    assert system.call("orders.search").code == system.manifest().code == "forbidden"


@pytest.mark.parametrize(
    "event",
    [
        EVENT | {"type": "orders.undeclared"},
        EVENT | {"type": ["orders.created"]},
        EVENT | {"data": {"text": "x" * 270_000}},
        EVENT | {"data": {"text": "\0"}},
        EVENT | {"id": {}},
        {"type": "orders.created"},
        [],
    ],
)
def test_a_bad_event_is_invalid_arguments(acme, event):
    response = acme.with_token(scopes=["events"]).send("events", event)
    assert response.json()["error"]["code"] == "invalid_arguments"
    assert not Event.objects.exists()


def test_vendor_code_emits_in_or_out_of_tenant_scope(acme, globex):
    sdk.emit("acme", "orders.created", {})
    with sdk.tenant_scope(acme.tenant):
        sdk.emit(acme.tenant, "orders.created", {})
        with pytest.raises(RuntimeError):
            sdk.emit(globex.tenant, "orders.created", {})
    assert [event.tenant.slug for event in Event.objects.all()] == ["acme", "acme"]
