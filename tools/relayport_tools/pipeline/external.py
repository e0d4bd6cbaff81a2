"""Calls whose effects are outside our database, where no transaction can undo them.

The key is committed as running before the call and finished after it. If we cannot tell what
happened in between, the key says so, and a person settles it.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import structlog
from django.db import DatabaseError, InterfaceError, transaction
from django.db.models.functions import Now

from relayport_tenants.database import on_live_connection, release_connection
from relayport_tenants.errors import Conflict, NotCarriedOut, RateLimited, UpstreamError
from relayport_tenants.row_refusals import UnlinkedTenant
from relayport_tools.calls import Call, Reply
from relayport_tools.definitions import MalformedResult, Tool
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline import keys
from relayport_tools.pipeline.failures import as_tool_error, failure, unknown_outcome_message
from relayport_tools.pipeline.running import run_tool, summary
from relayport_tools.pipeline.state import CallState
from relayport_tools.pipeline.transaction import store
from relayport_tools.unknown_writes import give_up_on

log = structlog.get_logger("relayport.calls")

Status = IdempotencyKey.Status
LEASE_MARGIN = timedelta(seconds=2)


class OutcomeUnknown(UpstreamError):
    def __init__(self) -> None:
        super().__init__(unknown_outcome_message())


class UnlinkedMidway(OutcomeUnknown):
    """As unknown as any, but no 5xx: it would recur on every call and trip the caller's breaker."""

    code, status = Conflict.code, Conflict.status

    def __init__(self) -> None:
        UpstreamError.__init__(self, f"{UnlinkedTenant().message} {unknown_outcome_message()}")


def _identity(state: CallState) -> dict[str, Any]:
    # A write with no key gets one of its own, so that an unknown outcome is still listed.
    return {"tenant": state.call.tenant, "key": state.write_key or f"call-{state.id}"}


def lease_key(state: CallState) -> None:
    """Inside the call's first transaction, which holds the key's lock."""
    if not state.known_tool.is_write:
        return
    identity = _identity(state)
    give_up_on(IdempotencyKey.objects.filter(**identity))
    _, is_new = IdempotencyKey.objects.update_or_create(
        **identity,
        defaults={
            "fingerprint": keys.fingerprint(state),
            "tool": state.known_tool.name,
            "call_id": state.id,
            "status": Status.RUNNING,
            "pending_entry": state.entry(failure(OutcomeUnknown())),
            "lease_until": Now() + timedelta(seconds=state.call.seconds_left) + LEASE_MARGIN,
        },
    )
    state.is_resend = not is_new


def run_and_record(state: CallState, arguments: dict[str, Any]) -> Reply:
    tool = state.known_tool
    release_connection()
    reply = run_externally(tool, state.call, lambda: run_tool(tool, state.call, arguments))
    try:
        on_live_connection(lambda: _record(state, reply))
    except (DatabaseError, InterfaceError):
        if not tool.is_write:
            raise
        # The caller is still owed the truth. The lease will end, and the key become unknown.
        log.exception("external write could not be recorded", reference=str(state.id))
    return reply


def run_externally(tool: Tool, call: Call, run: Callable[[], Reply]) -> Reply:
    try:
        return run()
    except Exception as fault:
        error = as_tool_error(fault, call.id, call.deadline)
        if not tool.is_write:
            return failure(error)
        if isinstance(fault, MalformedResult):
            return summary({}, call)
        if isinstance(error, UnlinkedTenant):
            return failure(UnlinkedMidway())
        # Only the tool's own word counts: a database error may have come after the effect.
        had_no_effect = error is fault and (
            error.final or isinstance(error, NotCarriedOut | RateLimited)
        )
        return failure(error if had_no_effect else OutcomeUnknown())


@transaction.atomic
def _record(state: CallState, reply: Reply) -> None:
    if state.known_tool.is_write:
        _finish_key(state, reply)
    events = [] if reply.error else state.call.events
    store(state.entry(reply), events, touch_token=state.grant.last_use_is_stale)


def _finish_key(state: CallState, reply: Reply) -> None:
    ours = IdempotencyKey.objects.filter(**_identity(state), call_id=state.id)
    ours = ours.exclude(status=Status.DONE)
    is_final = not reply.error or reply.error.final
    # A resend that did not get through leaves the first attempt as unknown as it was.
    if isinstance(reply.error, OutcomeUnknown) or (state.is_resend and not is_final):
        ours.update(status=Status.UNKNOWN, lease_until=None)
    elif is_final and state.write_key:
        answer = keys.stored_answer(reply)
        ours.update(status=Status.DONE, lease_until=None, pending_entry=None, **answer)
    else:
        ours.delete()
