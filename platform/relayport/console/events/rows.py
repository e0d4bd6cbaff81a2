"""The rows that the pages and the API both list."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from relayport_events.delivery.backlog import undelivered
from relayport_events.models import Delivery, Endpoint, Event

HAS_UNDECIDED = Exists(
    Delivery.objects.filter(endpoint=OuterRef("pk"), status__in=Delivery.UNDECIDED)
)

ENDPOINTS = Endpoint.objects.select_related("tenant").annotate(undelivered_exist=HAS_UNDECIDED)
EVENTS = Event.objects.select_related("tenant").prefetch_related("deliveries")
DELIVERIES = Delivery.objects.select_related("event", "endpoint").prefetch_related("attempts")

_ON = Q(enabled=True)
_CALM = _ON & Q(failing_since=None)
BY_HEALTH: dict[str, Q] = {
    Endpoint.Health.OFF: ~_ON,
    Endpoint.Health.FAILING: _ON & Q(failing_since__isnull=False),
    # With those that are also failing or off, whose health says only that.
    Endpoint.Health.UNDELIVERED: Q(Exists(undelivered().filter(endpoint=OuterRef("pk")))),
    Endpoint.Health.HEALTHY: _CALM & Q(~HAS_UNDECIDED, last_success_at__isnull=False),
    Endpoint.Health.UNTRIED: _CALM & Q(~HAS_UNDECIDED, last_success_at=None),
    # Off, and not by anyone's choice.
    "dead": ~_ON & ~Q(off_reason=Endpoint.OffReason.BY_STAFF),
}


def with_health(endpoints: QuerySet[Endpoint], health: str | None) -> QuerySet[Endpoint]:
    return endpoints.filter(BY_HEALTH[health]) if health else endpoints
