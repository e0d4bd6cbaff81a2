"""Queries for the deliveries that are waiting to be sent."""

from django.db.models import F, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Now

from relayport_events.models import Delivery, Endpoint
from relayport_tenants.models import Tenant


def due_endpoints() -> QuerySet[Endpoint]:
    """Endpoints that may be sent to and have something due, with `due_since`."""
    # A subquery with a limit costs one index lookup per endpoint, however long its backlog is.
    earliest = (
        Delivery.objects.filter(endpoint=OuterRef("pk"), status=Delivery.Status.PENDING)
        .order_by("next_attempt_at")
        .values("next_attempt_at")[:1]
    )
    return Endpoint.objects.alias(due_since=Subquery(earliest)).filter(
        Q(paused_until=None) | Q(paused_until__lte=Now()),
        enabled=True,
        tenant__status=Tenant.Status.ACTIVE,
        due_since__lte=Now(),
    )


def undelivered() -> QuerySet[Delivery]:
    """Failed and held deliveries, except those of endpoints that staff switched off."""
    held = Q(status=Delivery.Status.HELD) & ~Q(endpoint__off_reason=Endpoint.OffReason.BY_STAFF)
    return Delivery.objects.filter(Q(status=Delivery.Status.FAILED) | held)


def oldest_waiting_age() -> float:
    """Seconds that the most overdue delivery has waited for a worker; 0 when none waits.

    Failing endpoints are left out: their backlog says nothing about our workers.
    """
    waiting = due_endpoints().filter(failing_since=None).annotate(since=F("due_since"))
    age = waiting.aggregate(age=Max(Now() - F("since")))["age"]
    return age.total_seconds() if age else 0.0
