import pytest
from django.db.models.functions import Now

from relayport_events import types
from relayport_events.delivery.backlog import due_endpoints
from relayport_events.delivery.turns import take_turn
from relayport_events.endpoints import create_endpoint
from relayport_events.models import Delivery
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.models import Tenant


@pytest.fixture(autouse=True)
def parcel_types(monkeypatch):
    monkeypatch.setattr(types, "_declared", set(types.declared_types()))
    types.declare("parcels.sent", "parcels.lost", "vans.left")


@pytest.fixture
def shop(db):
    return Tenant.objects.create(
        slug="shop", name="Shop", timezone="Asia/Shanghai", outbound_allow=["127.0.0.1"]
    )


@pytest.fixture
def hook(shop, receiver):
    """An endpoint of `shop` at `receiver`, with its secret."""
    return create_endpoint(SYSTEM, shop, url=receiver.url)


@pytest.fixture
def work():
    """Does what the workers would do. With `retry`, every wait for a retry is over first."""

    def run(retry=False):
        if retry:
            Delivery.objects.update(next_attempt_at=Now())
        waiting = list(due_endpoints().values_list("pk", flat=True))
        while waiting:
            waiting += take_turn(waiting.pop(0))

    return run
