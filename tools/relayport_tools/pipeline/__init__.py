"""The life of a call, whichever transport brought it and whichever source supplied the tool."""

from contextlib import ExitStack
from typing import Any

from relayport_tenants import tracing
from relayport_tools.calls import CallRequest, Reply
from relayport_tools.definitions import Runs
from relayport_tools.pipeline import external, keys, permissions, telemetry
from relayport_tools.pipeline.admission import admit
from relayport_tools.pipeline.failures import as_tool_error, failure
from relayport_tools.pipeline.in_flight import EXTERNAL_CALLS, TENANT_CALLS
from relayport_tools.pipeline.refusals import log_apart, slow_a_flood
from relayport_tools.pipeline.running import run_tool
from relayport_tools.pipeline.state import CallState
from relayport_tools.pipeline.transaction import CallTransaction
from relayport_tools.pipeline.turns import turn


def call_tool(request: CallRequest) -> Reply:
    """Answer one call. Every failure comes back as a reply, never as an exception."""
    with CallState(request) as state, tracing.span("call", state.id, request.traceparent) as span:
        try:
            with turn(request.credential):
                while (reply := _attempt(state)) is None:
                    keys.wait_for_duplicate(state)
        except Exception as error:
            # A refusal or a fault: all is rolled back and the key is free.
            reply = failure(as_tool_error(error, state.id, state.deadline))
            log_apart(state, reply)
        reply.call_id = state.id
        telemetry.observe(state, reply, span)
    slow_a_flood(state, reply)
    return reply


def _attempt(state: CallState) -> Reply | None:
    """The reply, or None while another call holds the same key."""
    with ExitStack() as slots:
        with CallTransaction.open(state) as transaction:
            found = transaction.found
            admit(state, found)
            state.raise_if_malformed()

            if keys.may_replay(state):
                if found.key_is_busy:
                    return None
                if reply := keys.replay(state, found.key):
                    transaction.commit(state.entry(reply))
                    return reply

            tool = permissions.authorise(state, found)
            keys.check_unused(state, found.key)
            arguments = tool.validate(state.arguments)
            slots.enter_context(TENANT_CALLS.slot(state.call.tenant.pk))
            permissions.ask_the_host(state.call, tool, arguments)

            if tool.runs is not Runs.EXTERNALLY:
                return _run_and_commit(state, transaction, arguments)
            slots.enter_context(EXTERNAL_CALLS.slot())
            external.lease_key(state)
        return external.run_and_record(state, arguments)


def _run_and_commit(
    state: CallState, transaction: CallTransaction, arguments: dict[str, Any]
) -> Reply:
    """The change, its key, its audit entry and its events commit together or not at all."""
    call, tool = state.call, state.known_tool
    try:
        with transaction.running(call, tool):
            reply = run_tool(tool, call, arguments)
        call.check_deadline()
        entry, key = state.entry(reply), keys.record(state, reply)
        transaction.commit(entry, key, call.events, keep_changes=tool.is_write or bool(tool.job))
    except Exception as fault:
        error = as_tool_error(fault, state.id, state.deadline)
        if not error.final:
            raise error from None
        reply = failure(error)
        transaction.commit(state.entry(reply), keys.record(state, reply))
    return reply
