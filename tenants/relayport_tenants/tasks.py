"""The probe with which `relayport doctor` learns whether a queue has a worker."""

from celery import shared_task

from relayport_tenants.base import redis_client
from relayport_tenants.base.conf import REDIS_URL

ANSWER_KEPT_SECONDS = 60
REDIS_TIMEOUT_SECONDS = 5


@shared_task(name="relayport.answer_probe", ignore_result=True)
def answer_probe(key: str) -> None:
    with redis_client.connect(REDIS_URL.value, REDIS_TIMEOUT_SECONDS) as client:
        client.set(key, 1, ex=ANSWER_KEPT_SECONDS)
