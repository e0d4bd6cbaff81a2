"""Calls that were rolled back, as refusals or faults: their audit entries, and floods of them."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import structlog
from django.db import DatabaseError, InterfaceError, connection

from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.database import on_live_connection, release_connection
from relayport_tenants.errors import RateLimited
from relayport_tools.calls import Reply
from relayport_tools.pipeline.in_flight import SLOWED_REFUSALS
from relayport_tools.pipeline.state import CallState
from relayport_tools.pipeline.transaction import store

log = structlog.get_logger("relayport.calls")

# The rate limit bounds every other refusal. Those of the limit itself are counted past this many.
STORED_SINGLY = 20
WINDOW_SECONDS = 5
# Or a caller that ignores Retry-After would get a share of the server for each of its connections.
SLOWED_FROM = 100
SLOWED_SECONDS = 1


@dataclass
class _Flood:
    latest: dict[str, Any]
    refusals: int = 0


_floods: dict[int | None, _Flood] = {}
_lock = threading.Lock()


def log_apart(state: CallState, reply: Reply) -> None:
    if not state.is_authenticated:
        return
    entry = state.entry(reply)
    if isinstance(reply.error, RateLimited) and _is_counted(entry):
        return
    try:
        on_live_connection(lambda: store(entry, touch_token=state.grant.last_use_is_stale))
    except (DatabaseError, InterfaceError):
        log.exception("audit entry could not be stored", reference=str(state.id))


def slow_a_flood(state: CallState, reply: Reply) -> None:
    if not (isinstance(reply.error, RateLimited) and state.is_authenticated):
        return
    flood = _floods.get(state.grant.token_id)
    if flood and flood.refusals > SLOWED_FROM:
        release_connection()
        with suppress(RateLimited), SLOWED_REFUSALS.slot():
            time.sleep(SLOWED_SECONDS)


def _is_counted(entry: dict[str, Any]) -> bool:
    token_id = entry["token_id"]
    with _lock:
        if token_id not in _floods:
            _floods[token_id] = _Flood(entry)
            timer = threading.Timer(WINDOW_SECONDS, _store_count, [token_id])
            timer.daemon = True
            timer.start()
        flood = _floods[token_id]
        flood.latest = entry
        flood.refusals += 1
        return flood.refusals > STORED_SINGLY


def _store_count(token_id: int | None) -> None:
    with _lock:
        flood = _floods.pop(token_id)
    if flood.refusals <= STORED_SINGLY:
        return
    try:
        AuditEntry.objects.create(**flood.latest, occurrences=flood.refusals - STORED_SINGLY)
    except (DatabaseError, InterfaceError):
        log.exception("count of refusals could not be stored", token_id=token_id)
    finally:
        connection.close()
