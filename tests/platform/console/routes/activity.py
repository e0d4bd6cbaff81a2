from relayport_events.models import Delivery
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, EVERYONE, OPERATORS, api

URL = {"url": "http://127.0.0.1:9/events"}
endpoint = records.pk_of(records.endpoint)


def of_endpoint(acme):
    return {"endpoint_id": records.delivery(acme).endpoint_id}


def delivery_of_endpoint(acme):
    made = records.delivery(acme)
    return {"endpoint_id": made.endpoint_id, "pk": made.pk}


def failed_delivery_of_endpoint(acme):
    made = delivery_of_endpoint(acme)
    Delivery.objects.filter(pk=made["pk"]).update(status=Delivery.Status.FAILED)
    return made


ROUTES = [
    # Events.
    api("GET", "all-endpoint-list", EVERYONE, lists="endpoint"),
    api("GET", "endpoint-list", EVERYONE, lists="endpoint"),
    api("POST", "endpoint-list", ADMINS, data=URL),
    api("GET", "endpoint-detail", EVERYONE, args=endpoint),
    api("PATCH", "endpoint-detail", ADMINS, args=endpoint, data={"enabled": False}),
    api("DELETE", "endpoint-detail", ADMINS, args=endpoint),
    api("POST", "endpoint-rotate", ADMINS, args=endpoint),
    api("POST", "endpoint-test", OPERATORS, args=endpoint),
    api("POST", "endpoint-replay", OPERATORS, args=endpoint),
    api("POST", "endpoint-discard", OPERATORS, args=endpoint),
    api("POST", "delivery-discard", OPERATORS, args=failed_delivery_of_endpoint),
    api("GET", "delivery-list", EVERYONE, args=of_endpoint),
    api("GET", "delivery-detail", EVERYONE, args=delivery_of_endpoint),
    api("POST", "delivery-resend", OPERATORS, args=delivery_of_endpoint),
    api("GET", "event-list", EVERYONE, lists="event"),
    api(
        "GET",
        "event-detail",
        EVERYONE,
        args=lambda acme: {"id": records.delivery(acme).event.public_id},
    ),
]
