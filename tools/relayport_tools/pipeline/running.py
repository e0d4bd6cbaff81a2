"""Run a tool and fit its result to the contract."""

from typing import Any

from django.utils.translation import gettext as _

from relayport_tenants.encoding import encode
from relayport_tenants.errors import MAX_MESSAGE_LENGTH, InvalidArguments
from relayport_tools.calls import Call, Reply
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH, MAX_JOB_RESULT_BYTES, MAX_RESULT_BYTES
from relayport_tools.definitions import MalformedResult, Tool

# Rows differ in size, so aim a little under the limit and rarely need a third try.
_PAGE_FILL = 0.9


def run_tool(tool: Tool, call: Call, arguments: dict[str, Any]) -> Reply:
    most_bytes = MAX_JOB_RESULT_BYTES if call.job_id else MAX_RESULT_BYTES
    if tool.is_write:
        result = as_write_result(tool.invoke(call, arguments))
        result["id"] = result["id"] or call.job_id or ""
        reply = success(result, call)
        return reply if len(reply.body) <= most_bytes else summary(result, call)

    while True:
        result = tool.invoke(call, arguments)
        if "next_cursor" in result and "items" in result:
            result["items"] = result.pop("items")  # Last, since the AI reads only the start.
        reply = success(result, call)
        if len(reply.body) <= most_bytes:
            return reply
        if call.job_id:
            raise InvalidArguments(
                _("The result would be over the limit of %(limit)d MB. Ask for less.")
                % {"limit": most_bytes // 1_000_000}
            )
        # Only the tool can make the cursor of a shorter page, and a read is safe to repeat.
        arguments = arguments | {"limit": _shorter_limit(tool, arguments, reply)}


def _shorter_limit(tool: Tool, arguments: dict[str, Any], too_large: Reply) -> int:
    items = (too_large.result or {}).get("items")
    if isinstance(items, list) and "limit" in tool.input_schema.get("properties", {}):
        limit = max(1, int(len(items) * _PAGE_FILL * MAX_RESULT_BYTES / len(too_large.body)))
        if limit < min(len(items), arguments.get("limit") or len(items)):
            return limit
    raise InvalidArguments(
        _("The result would be %(size)d KB, over the limit of 100 KB. Ask for less.")
        % {"size": len(too_large.body) // 1000}
    )


def success(result: dict[str, Any], call: Call) -> Reply:
    try:
        return Reply(encode(result, call.tenant.zone), result=result)
    except TypeError as error:
        raise MalformedResult from error


def as_write_result(result: dict[str, Any]) -> dict[str, Any]:
    written = {"ok": True, "id": "", "message": None, **result}
    written["message"] = written["message"] or _("Done.")
    return written


def summary(result: dict[str, Any], call: Call) -> Reply:
    """The answer to a write that was made, but whose whole result cannot be given."""
    written = as_write_result(result)
    short = {
        "ok": bool(written["ok"]),
        "id": str(written["id"])[:MAX_IDENTIFIER_LENGTH],
        "message": str(written["message"])[:MAX_MESSAGE_LENGTH],
        "truncated": True,
    }
    return success(short, call)
