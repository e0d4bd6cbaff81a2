"""The reply to a retry of a write whose key or approval is already stored."""

from django.utils.translation import gettext as _

from relayport_tenants.base.encoding import decode
from relayport_tenants.base.errors import ERRORS_BY_CODE, Forbidden, ToolError
from relayport_tools.authoring.calls import Reply
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline import holding, permissions
from relayport_tools.pipeline.context import CallContext, StoredKey
from relayport_tools.pipeline.failures import as_tool_error, failure
from relayport_tools.pipeline.keys import may_resend, same_write
from relayport_tools.pipeline.sensitive import from_storage
from relayport_tools.pipeline.state import CallState
from relayport_tools.pipeline.tool_scope import reading_in_scope
from relayport_tools.pipeline.transaction import CallTransaction
from relayport_tools.pipeline.verdict import UnknownButAnswering


def replay(state: CallState, transaction: CallTransaction) -> Reply | None:
    """The stored reply, or None if nothing that is stored keeps the tool from running."""
    context = transaction.context
    stored = same_write(state, context)
    if stored is None:
        return None
    if stored.status == IdempotencyKey.Status.UNKNOWN:
        is_held = permissions.must_wait(state.grant, state.known_tool, context)
        return None if not is_held and may_resend(state, stored) else failure(UnknownButAnswering())
    if reply := holding.replay(state, transaction, stored):
        return reply
    if refusal := _lost_access(state, context):
        raise refusal if stored.error_code else _withheld(state, refusal)
    return _stored_reply(stored)


def _lost_access(state: CallState, context: CallContext) -> ToolError | None:
    call, tool = state.call, state.known_tool
    try:
        permissions.check_actor(state, tool, context)
        if permissions.has_actor_permissions(tool):
            permissions.check_host_permissions(call, tool, _arguments_for_hook(state))
    except Exception as fault:
        return as_tool_error(fault, state.id, state.deadline)
    return None


def _arguments_for_hook(state: CallState) -> dict[str, object]:
    try:
        with reading_in_scope(state.call.tenant):
            return state.known_tool.validate(state.envelope.arguments)
    except Exception:
        return state.envelope.arguments  # They were valid when the write was made.


def _withheld(state: CallState, refusal: ToolError) -> Forbidden:
    if state.known_tool.job:
        message = _("This write was accepted and carried out as a job. Its result is withheld.")
    else:
        message = _("This write was carried out. Its result is withheld.")
    return Forbidden(f"{message} {refusal.message}")


def _stored_reply(stored: StoredKey) -> Reply:
    reply = Reply(from_storage(stored.result_json).encode(), replayed=True)
    if stored.error_code:
        message = decode(reply.body)["error"]["message"]
        reply.error = ERRORS_BY_CODE[stored.error_code](message)
    return reply
