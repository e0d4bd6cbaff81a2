"""The usual way: one Celery task for each event. It stores nothing, which favours it."""

import os
from datetime import UTC, datetime

import httpx2
from celery import Celery
from standardwebhooks import Webhook

QUEUE = "baseline"
# With a small prefetch, the threads pool would stall between fetches.
WORKER = ["worker", f"--queues={QUEUE}", "--pool=threads", "--concurrency=8"]
WORKER += ["--prefetch-multiplier=0", "--without-mingle", "--without-gossip", "--loglevel=error"]

app = Celery("baseline", broker=os.environ["REDIS_URL"], fixups=[], set_as_current=False)
app.conf.task_default_queue = QUEUE
client = httpx2.Client(trust_env=False)


@app.task(ignore_result=True, shared=False)
def post_event(url: str, secret: str, event_id: str, body: str) -> None:
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(event_id, now, body),
    }
    client.post(url, content=body, headers=headers).raise_for_status()
