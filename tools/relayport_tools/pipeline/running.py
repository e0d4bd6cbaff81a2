"""Run a tool and fit its result to the contract."""

from typing import Any

from django.utils.translation import gettext as _

from relayport_tenants.base.errors import MAX_MESSAGE_LENGTH, InvalidArguments
from relayport_tenants.isolation.opened_tables import opened_tables
from relayport_tools.authoring.calls import Call, Reply
from relayport_tools.authoring.definitions import Tool
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH, MAX_JOB_RESULT_BYTES, MAX_RESULT_BYTES
from relayport_tools.pipeline.fitting import read, success
from relayport_tools.pipeline.sensitive import note_secrets_in_result


def run_tool(tool: Tool, call: Call, arguments: dict[str, Any]) -> Reply:
    # Cached. Once Postgres has refused the tool a table, it is too late to ask for the advice.
    opened_tables.current()
    most_bytes = MAX_JOB_RESULT_BYTES if call.job_id else MAX_RESULT_BYTES
    if tool.is_write:
        result = as_write_result(tool.invoke(call, arguments))
        result["id"] = result["id"] or call.job_id or ""
        reply = success(result, call)
        return reply if len(reply.body) <= most_bytes else summary(result, call)

    reply = read(tool, call, arguments)
    if len(reply.body) <= most_bytes:
        return reply
    if call.job_id:
        raise InvalidArguments(
            _("The result would be over the limit of %(limit)d MB. Ask for less.")
            % {"limit": most_bytes // 1_000_000}
        )
    raise InvalidArguments(
        _("The result would be %(size)d KB, over the limit of 100 KB. Ask for less.")
        % {"size": len(reply.body) // 1000}
    )


def as_write_result(result: dict[str, Any]) -> dict[str, Any]:
    written = {"ok": True, "id": "", "message": None, **result}
    written["message"] = written["message"] or _("Done.")
    return written


def summary(result: dict[str, Any], call: Call) -> Reply:
    """The answer to a write that was made, but whose whole result cannot be given."""
    note_secrets_in_result(result)  # Its message may repeat one whose field is left out.
    written = as_write_result(result)
    short = {
        "ok": bool(written["ok"]),
        "id": str(written["id"])[:MAX_IDENTIFIER_LENGTH],
        "message": str(written["message"])[:MAX_MESSAGE_LENGTH],
        "truncated": True,
    }
    return success(short, call)
