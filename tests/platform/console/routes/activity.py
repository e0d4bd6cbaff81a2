from relayport_events.models import Delivery
from relayport_tenants.audit.sealing import open_chain
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, AUDITORS, EVERYONE, OPERATORS, api, page

URL = {"url": "http://127.0.0.1:9/events"}
PERSON, OLD = {"actor_id": "u_9"}, {"older_than_days": 400}
entry = {"args": records.pk_of(records.entry)}
chain = {"args": lambda acme: {"pk": open_chain(acme.tenant).pk}, "of_acme": True}
endpoint = records.pk_of(records.endpoint)


def approval(acme):
    return {"tenant_id": records.entry(acme).tenant_id}


def approval_id(acme):
    return {"id": records.entry(acme).approval_id}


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
    api("GET", "overview", EVERYONE),
    # The log.
    page("GET", "audit", EVERYONE, lists="entry"),
    page("GET", "tenant-audit", EVERYONE, lists="entry"),
    page("GET", "audit-entry", EVERYONE, **entry, of_acme=True),
    page("GET", "approval", EVERYONE, args=approval, data=approval_id, of_acme=True),
    page("POST", "audit-export", AUDITORS),
    api("GET", "audit-list", EVERYONE, lists="entry"),
    api("GET", "audit-detail", EVERYONE, **entry, of_acme=True),
    api("GET", "audit-export", AUDITORS, lists="entry"),
    api("GET", "tenant-audit-list", EVERYONE, lists="entry"),
    api("GET", "tenant-audit-detail", EVERYONE, **entry),
    api("GET", "tenant-audit-approval", EVERYONE, data=approval_id),
    api("GET", "tenant-audit-export", AUDITORS, lists="entry"),
    # Seals.
    page("GET", "seals", EVERYONE, lists="tenant"),
    page("GET", "public-key", EVERYONE),
    page("GET", "seal", EVERYONE, **chain),
    page("POST", "seal-export", AUDITORS, **chain),
    page("POST", "seal-check", AUDITORS, **chain),
    page("GET", "seal-erase", ADMINS, **chain),
    page("POST", "seal-erase", ADMINS, data=PERSON, **chain),
    page("GET", "seal-expire", ADMINS, **chain),
    page("POST", "seal-expire", ADMINS, data=OLD, **chain),
    api("GET", "seal-list", EVERYONE, lists="tenant"),
    api("GET", "seal-public-key", EVERYONE),
    api("GET", "seal-detail", EVERYONE, **chain),
    api("GET", "seal-export", AUDITORS, **chain),
    api("POST", "seal-check", AUDITORS, **chain),
    api("POST", "seal-erase", ADMINS, data=PERSON, **chain),
    api("POST", "seal-expire", ADMINS, data=OLD, **chain),
    api("GET", "tenant-audit-seal", EVERYONE),
    api("POST", "tenant-audit-check", AUDITORS),
    api("POST", "tenant-audit-erase", ADMINS, data=PERSON),
    api("POST", "tenant-audit-expire", ADMINS, data=OLD),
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
