from celery import shared_task

from relayport_events.delivery.turns import take_turn
from relayport_tenants.base.database_waits import bounded_waits
from relayport_tenants.base.wakeups import wake

QUEUE = "relayport.deliveries"


@shared_task(name="relayport.deliver", wake_queue=QUEUE, ignore_result=True)  # type: ignore[call-overload]
@bounded_waits()
def deliver(endpoint_id: int) -> None:
    # An endpoint with more to send goes to the back of the queue, behind other tenants.
    for next_id in take_turn(endpoint_id):
        wake(deliver, next_id)
