"""The probe with which `relayport doctor` learns whether a queue has a worker."""

import redis
from celery import shared_task

from relayport_tenants.conf import REDIS_URL

ANSWER_KEPT_SECONDS = 60


@shared_task(name="relayport.answer_probe", ignore_result=True)
def answer_probe(key: str) -> None:
    with redis.from_url(REDIS_URL.value) as client:
        client.set(key, 1, ex=ANSWER_KEPT_SECONDS)
