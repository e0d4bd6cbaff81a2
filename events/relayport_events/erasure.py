from collections.abc import Iterable
from uuid import UUID

from django.db import transaction

from relayport_events.models import Attempt, Delivery, Event


@transaction.atomic
def erase_event_data(call_ids: Iterable[UUID]) -> int:
    """Empty the events of these calls, and the replies, which may quote them. Returns how many.

    An erased event is never sent again.
    """
    events = Event.objects.filter(call_id__in=call_ids)
    unsent = Delivery.objects.filter(event__in=events).exclude(status=Delivery.Status.DELIVERED)
    unsent.update(status=Delivery.Status.ERASED, lease=None)
    Attempt.objects.filter(delivery__event__in=events).update(reply="")
    return events.filter(erased=False).update(data_json="{}", erased=True)
