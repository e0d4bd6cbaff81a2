"""The workloads of `benchmarks.events`. They run in `relayport shell`, beside the real workers."""

import asyncio
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from django.db import transaction

from benchmarks.events import baseline
from relayport_events.endpoints import EndpointWithSecret, create_endpoint
from relayport_events.models import Delivery, Event
from relayport_events.outbox import emit
from relayport_events.webhooks import encode_event
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.tenants import create_tenant
from tests.fixtures.waiting import wait_until

DATA = {"order_no": "SO-2026-000123", "customer": "Sample Customer", "total": 1280.5}
SECONDS_BETWEEN_SAMPLES = 0.1
WARM_UP_EVENTS = 20
TIMEOUT_SECONDS = 100
# Slow enough for the burst to outlast the measurement.
BURST_REPLY_SECONDS = 0.025


class Receiver:
    """Notes when each event first arrives. Bare asyncio, so that it is not the bottleneck."""

    def __init__(self, reply_after: float = 0) -> None:
        self.reply_after = reply_after
        self.arrivals: dict[str, float] = {}
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/"
        threading.Thread(target=asyncio.run, args=[self.serve()], daemon=True).start()

    async def serve(self) -> None:
        await (await asyncio.start_server(self.answer, sock=self.socket)).serve_forever()

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = int(head.lower().partition(b"content-length:")[2].split()[0])
                event = json.loads(await reader.readexactly(length))
                self.arrivals.setdefault(event["id"], time.monotonic())
                await asyncio.sleep(self.reply_after)
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    def wait_for(self, ids: list[str]) -> list[float]:
        wait_until(lambda: self.arrivals.keys() >= set(ids), TIMEOUT_SECONDS, interval=0.2)
        return [self.arrivals[each] for each in ids]

    def rate(self, ids: list[str]) -> float:
        arrivals = self.wait_for(ids)
        return (len(ids) - 1) / (max(arrivals) - min(arrivals))


def healthy_endpoint(receiver: Receiver) -> EndpointWithSecret:
    """In a tenant of its own, with some deliveries behind it."""
    tenant = create_tenant(SYSTEM, slug=f"bench-{secrets.token_hex(4)}", name="Benchmark")
    created = create_endpoint(SYSTEM, tenant, url=receiver.url)
    burst(created, WARM_UP_EVENTS)
    wait_until(lambda: not waiting(created), TIMEOUT_SECONDS)
    return created


def waiting(created: EndpointWithSecret) -> int:
    return created.endpoint.deliveries.filter(status=Delivery.Status.PENDING).count()


@transaction.atomic
def burst(created: EndpointWithSecret, count: int) -> list[str]:
    return [emit(created.endpoint.tenant, "bench.ticked", DATA) for _ in range(count)]


def latencies(created: EndpointWithSecret, receiver: Receiver, samples: int) -> list[float]:
    """The clock starts before the event is stored, so the commit counts too."""
    started = {}
    for _ in range(samples):
        now = time.monotonic()
        started[emit(created.endpoint.tenant, "bench.ticked", DATA)] = now
        time.sleep(SECONDS_BETWEEN_SAMPLES)
    arrivals = receiver.wait_for(list(started))
    return [1000 * (end - start) for start, end in zip(started.values(), arrivals, strict=True)]


def idle(samples: int) -> dict:
    receiver = Receiver()
    return {"milliseconds": latencies(healthy_endpoint(receiver), receiver, samples)}


def crowded(samples: int, hanging: int, backlog: int) -> dict:
    quick, stuck, slow = Receiver(), Receiver(), Receiver(BURST_REPLY_SECONDS)
    healthy, busy = healthy_endpoint(quick), healthy_endpoint(slow)
    # The worst case: they were healthy until now, so nothing holds them back yet.
    dying = [healthy_endpoint(stuck) for _ in range(hanging)]
    burst(busy, backlog)
    stuck.reply_after = 3600
    owed = [[burst(each, 1)[0] for _ in range(WARM_UP_EVENTS)] for each in dying]
    return {
        "milliseconds": latencies(healthy, quick, samples),
        "hanging": sum(not stuck.arrivals.keys().isdisjoint(ids) for ids in owed),
        "backlog_left": waiting(busy),
    }


def throughput(count: int) -> dict:
    """Each side drains a queue that is already full, so neither pays for filling it."""
    receiver = Receiver()
    created = healthy_endpoint(receiver)
    ours = receiver.rate(burst(created, count))
    wait_until(lambda: not waiting(created), TIMEOUT_SECONDS)
    events = Event.objects.filter(tenant=created.endpoint.tenant).select_related("tenant")
    bodies = {event.public_id: encode_event(event).decode() for event in events}
    return {"relayport": ours, "plain": plain_rate(bodies, created.secret)}


def plain_rate(bodies: dict[str, str], secret: str) -> float:
    receiver, ids = Receiver(), list(bodies)

    def publish(some: list[str]) -> None:
        for each in some:
            baseline.post_event.delay(receiver.url, secret, each, bodies[each])

    command = [sys.executable, "-m", "celery", "-A", baseline.__name__]
    plain = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    worker = subprocess.Popen([*command, *baseline.WORKER], env=plain, stdout=subprocess.DEVNULL)
    try:
        publish(ids[:WARM_UP_EVENTS])
        receiver.wait_for(ids[:WARM_UP_EVENTS])
        worker.send_signal(signal.SIGSTOP)
        publish(ids[WARM_UP_EVENTS:])
        worker.send_signal(signal.SIGCONT)
        return receiver.rate(ids[WARM_UP_EVENTS:])
    finally:
        worker.kill()
        worker.wait()


def report(result: dict) -> None:
    print(json.dumps(result))
