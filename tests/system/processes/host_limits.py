"""A toolset in a project whose own Celery tasks may take only a moment."""

import time

from django.conf import settings

from relayport.sdk import Call, Toolset

settings.CELERY_TASK_SOFT_TIME_LIMIT, settings.CELERY_TASK_TIME_LIMIT = 1, 2

patient = Toolset("patient")


@patient.job("read")
def wait(call: Call) -> dict[str, bool]:
    """Takes longer than the project's own tasks may."""
    time.sleep(3.5)
    return {"done": True}
