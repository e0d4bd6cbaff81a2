from celery import shared_task

QUEUE = "relayport.deliveries"


@shared_task(name="relayport.deliver", queue=QUEUE, ignore_result=True)
def deliver(endpoint_id: int) -> None:
    """Deliveries stay stored until sending is built."""
