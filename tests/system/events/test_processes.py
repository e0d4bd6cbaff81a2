"""Events on real workers, set up as a vendor would: through the management API."""

from uuid import uuid4

import pytest

from tests.fixtures.calls import MANAGER, demo_connector
from tests.fixtures.receivers import hang
from tests.fixtures.waiting import wait_until

ORDER = {"customer": "Sample Buyer", "lines": [{"sku": "TEST-1", "quantity": 1}]}


@pytest.fixture
def endpoint(deployment, receiver):
    body = {"url": receiver.url, "event_types": ["orders.created"]}
    created = deployment.api("POST", "tenants/acme/endpoints/", json=body)
    assert created.status_code == 201, created.text
    path = f"tenants/acme/endpoints/{created.json()['id']}/"
    yield created.json() | {"path": path}
    assert deployment.api("DELETE", path).status_code == 204


@pytest.fixture
def shop_floor(deployment):
    """acme's endpoint, with one more unit in stock for the order that the test makes."""
    acme = demo_connector(deployment)
    restock = {"sku": "TEST-1", "delta": 1, "reason": "For a sample order"}
    assert acme.call("inventory.adjust", restock, approval="apr_restock").outcome == "ok"
    return acme


def deliveries(deployment, endpoint, status=""):
    answer = deployment.api("GET", f"{endpoint['path']}deliveries/", params={"status": status})
    return answer.json()["results"]


def test_an_order_reaches_the_receiver_signed_and_a_replay_sends_nothing_more(
    deployment, receiver, endpoint, shop_floor
):
    terms = {"key": str(uuid4()), "approval": "apr_order", "actor": MANAGER}
    order = shop_floor.call("orders.create", ORDER, **terms)
    wait_until(lambda: deliveries(deployment, endpoint, "delivered"), 30)
    event = receiver.requests[0].verified(endpoint["secret"])
    assert (event["type"], event["tenant"]) == ("orders.created", "acme")
    assert (event["data"]["order_no"], event["approval_id"]) == (order["id"], "apr_order")

    assert shop_floor.over("rest").call("orders.create", ORDER, **terms)["id"] == order["id"]
    # Anything that the replay had stored would be ahead of this in the endpoint's queue.
    deployment.api("POST", f"{endpoint['path']}test/")
    wait_until(lambda: len(deliveries(deployment, endpoint, "delivered")) > 1, 30)
    assert [r.json()["type"] for r in receiver.requests] == ["orders.created", "relayport.test"]
    assert len(deliveries(deployment, endpoint)) == 2


def test_a_delivery_whose_worker_is_killed_is_taken_up_again_within_a_minute(
    deployment, receiver, endpoint, shop_floor
):
    receiver.script = [hang]
    shop_floor.call("orders.create", ORDER, approval="apr_killed")
    wait_until(lambda: receiver.requests, 30)
    deployment.kill("deliveries")

    [delivery] = wait_until(lambda: deliveries(deployment, endpoint, "delivered"), 60, 0.5)
    first, second = (request.verified(endpoint["secret"]) for request in receiver.requests)
    assert first == second
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [200]
