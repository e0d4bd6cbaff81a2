"""Where the pipeline hands over a write that must wait for an approver.

A held write is a job, and jobs are built on the pipeline. So the code that stores one lives in
`relayport_tools.approvals`, and is plugged in here when the app starts.
"""

from typing import Protocol

from relayport_tenants.base.encoding import decode
from relayport_tools.authoring.calls import Reply
from relayport_tools.pipeline import keys
from relayport_tools.pipeline.audit_entries import call_entry
from relayport_tools.pipeline.context import StoredKey
from relayport_tools.pipeline.sensitive import from_storage
from relayport_tools.pipeline.state import CallState
from relayport_tools.pipeline.transaction import CallTransaction


class Holder(Protocol):
    def hold(self, state: CallState) -> Reply:
        """Store the request, or find the identical one that waits, and give the call its id."""

    def answer_again(self, state: CallState, job_id: str) -> Reply | None:
        """What has become of the request, or None if the tenant has no such request."""


_holder: Holder


def set_holder(holder: Holder) -> None:
    global _holder
    _holder = holder


def hold(state: CallState, transaction: CallTransaction) -> Reply:
    """The request, its key, its audit entry and its event commit together."""
    transaction.leave_scope()
    reply = _holder.hold(state)
    events = state.close(reply)
    key = keys.record(state, reply) if reply.held else None
    transaction.commit(call_entry(state, reply), key, events, keep_changes=True)
    return reply


def replay(state: CallState, transaction: CallTransaction, stored: StoredKey) -> Reply | None:
    """A held write's first answer says that nothing has changed, which may have ceased to be so."""
    text = from_storage(stored.result_json)
    if not text.startswith('{"ok":false,'):
        return None
    answer = decode(text)
    if "approval" not in answer:
        return None
    transaction.leave_scope()
    return _holder.answer_again(state, str(answer.get("job_id")))
