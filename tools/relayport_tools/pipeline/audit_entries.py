"""What the audit log keeps of a call or a job: who, what and how it ended, but no secret."""

from typing import Any

from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.encoding import UNSTORABLE, decode, encode
from relayport_tenants.base.errors import SchemaViolation
from relayport_tenants.base.redaction.rule import HIDDEN
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.calls import Call, Reply
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.schemas import without_sensitive
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.pipeline.sensitive import has_read_a_secret_answer, secrets_of
from relayport_tools.pipeline.state import CallState

# Beside the arguments in an audit entry. No argument can have a slash in its name.
ACROSS_TENANTS = "relayport/across_tenants"


def call_entry(state: CallState, reply: Reply) -> dict[str, Any]:
    """The fields of this call's `AuditEntry`."""
    call, tool, envelope = state.call, state.tool, state.envelope
    entry = entry_for(call, tool, envelope.arguments, reply)
    if call.crossings:
        reasons = secrets_of(tool, envelope.arguments).redact(call.crossings)
        logged = decode(entry["arguments_json"] or "{}") | {ACROSS_TENANTS: reasons}
        entry["arguments_json"] = encode(logged).decode()
    return {
        **entry,
        "kind": AuditEntry.Kind.CALL.value,
        "tool": tool.name if tool else envelope.tool_name,
        "transport": state.request.transport,
        "idempotency_key": envelope.key,
        "duration_ms": round(state.seconds * 1000),
    }


def entry_for(
    call: Call, tool: Tool | None, arguments: dict[str, Any], reply: Reply
) -> dict[str, Any]:
    """The audit fields that calls and jobs share. `arguments` are as sent."""
    grant, actor = call.grant, call.actor
    assert grant is not None
    # The result comes first, because it may show that one of the arguments is a secret.
    record_id, result_json = _result_for_log(tool, arguments, reply)
    return {
        "call_id": str(call.id),
        "tenant_id": call.tenant.pk,
        "tenant_slug": call.tenant.slug,
        "access": tool.access if tool else "",
        "token_id": grant.token_id,
        "token_name": grant.name,
        "approval_id": call.approval_id or "",
        "record_id": record_id,
        "outcome": reply.outcome,
        "actor_id": actor.id if actor else "",
        "actor_json": encode(actor._asdict()).decode() if actor else "",
        "arguments_json": arguments_for_log(tool, arguments),
        "result_json": result_json,
    }


def arguments_for_log(tool: Tool | None, arguments: dict[str, Any]) -> str:
    # With no definition, there is no telling which values are marked.
    if tool is None:
        return ""
    secrets = secrets_of(tool, arguments)
    kept = _unmarked(tool, arguments) if secrets or tool.has_sensitive_arguments else arguments
    if secrets:
        kept = secrets.redact(kept, given=kept)
    try:
        return json_input.canonical(kept).decode()
    except SchemaViolation:  # The call was refused for it, and the entry's error says so.
        return ""


def _unmarked(tool: Tool | None, arguments: dict[str, Any]) -> dict[str, Any]:
    arguments = tool.unpacked(arguments) if tool else arguments
    if tool and tool.has_sensitive_arguments:
        return dict(without_sensitive(arguments, tool.input_schema))
    return arguments


def _result_for_log(tool: Tool | None, arguments: dict[str, Any], reply: Reply) -> tuple[str, str]:
    """The id of the record that was written, and the result. A read's result is not kept."""
    if not reply.body or not (reply.error or (tool and tool.is_write)):
        return "", ""
    body = reply.body
    kept = decode(body)
    secrets = secrets_of(tool, arguments, kept)
    # Only the first call saw the tool's variables, so a replay may not know what the secret is.
    hides_message = reply.replayed and has_read_a_secret_answer()
    if reply.error:
        secrets.find_in_error(reply.error)
        if secrets or hides_message:
            error = kept["error"]
            error["message"] = HIDDEN if hides_message else secrets.hide(error["message"])
            body = encode(kept)
        return "", body.decode()
    if hides_message:
        kept["message"] = HIDDEN
    if tool and tool.has_sensitive_results:
        kept = without_sensitive(kept, tool.output_schema or {})
    if secrets:
        kept = secrets.redact(kept, given=_unmarked(tool, arguments))
    if secrets or hides_message or (tool and tool.has_sensitive_results):
        body = encode(kept)
    return UNSTORABLE.sub("", str(kept.get("id", ""))[:MAX_IDENTIFIER_LENGTH]), body.decode()
