"""Checks the results of calls with valid arguments."""

from typing import Any

import orjson
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relayport_tools.contract import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, MAX_RESULT_BYTES
from relayport_tools.manifests.schemas import describe
from relayport_tools.selftest.checks.rules import (
    CheckRules,
    Findings,
    fail,
    needed,
    successes,
    warn,
)
from relayport_tools.selftest.clients import OLD_PROTOCOL, Outcome
from relayport_tools.selftest.survey import Observations, PagePair, is_forbidden
from relayport_tools.selftest.wire import as_list, as_object, json_or_none

rules = CheckRules()

# The contract says "about 100 KB".
_SURELY_TOO_LARGE = MAX_RESULT_BYTES * 11 // 10


@rules.check(
    "read calls",
    gettext_lazy(
        "Three timeouts or 5xx errors in a row cut a customer off for a minute: look in the "
        "connector's log for the cause. To try a tool with real arguments, give "
        "--sample 'tool={...}'."
    ),
)
def read_calls(observed: Observations) -> Findings:
    if observed.uncalled:
        yield warn(_("Not called"), ", ".join(observed.uncalled))
    for call in needed(observed.reads, _("No read tool could be called.")):
        arguments = orjson.dumps(call.arguments).decode()
        if _is_server_failure(call):
            yield fail(f"{call.tool} {arguments}", call.summary)
        elif not call.succeeded and _should_succeed(observed, call):
            yield warn(f"{call.tool} {arguments}", call.summary)


def _is_server_failure(call: Outcome) -> bool:
    if call.succeeded or call.reply.redirected:
        return False
    unreadable = call.reply.status < 400 and not (call.is_error_result or call.rpc_error)
    failed = call.code in ("internal_error", "upstream_error", "unknown_tool")
    return unreadable or failed or call.reply.status >= 500 or call.reply.status == 401


def _should_succeed(observed: Observations, call: Outcome) -> bool:
    """Whether a refusal deserves a warning. Arguments that we made up may fairly be refused."""
    return is_forbidden(call) or not call.arguments or call.tool in observed.samples


@rules.check(
    "result shape",
    gettext_lazy(
        "Return a JSON object. Over MCP put it in structuredContent, and a JSON copy in a text "
        "block of content."
    ),
)
def result_shape(observed: Observations) -> Findings:
    for call in successes(observed):
        if not isinstance(call.result, dict):
            yield fail(call.tool, _("the result is not a JSON object"))
        elif observed.transport == "rest":
            continue
        elif call.envelope.get("structuredContent") is None:
            if observed.initialize_result.get("protocolVersion") != OLD_PROTOCOL:
                yield fail(call.tool, _("no structuredContent"))
        elif call.result not in map(json_or_none, call.texts):
            yield fail(call.tool, _("content holds no JSON copy of structuredContent"))


@rules.check(
    "output schemas",
    gettext_lazy("Make each result match the tool's outputSchema, or correct the schema."),
)
def output_schemas(observed: Observations) -> Findings:
    pairs = [
        (call, validator)
        for call in successes(observed)
        if isinstance(call.result, dict)
        and (validator := observed.tools[call.tool].output_validator)
    ]
    for call, validator in needed(pairs, _("No tool that answered has an outputSchema.")):
        try:
            validator.validate(call.result)
        except ValueError as error:
            yield fail(call.tool, describe(error))


@rules.check(
    "paging",
    gettext_lazy(
        'A list tool takes cursor and limit (default 20, at most 100) and returns {"items": [...], '
        '"next_cursor": a string, or null on the last page}.'
    ),
)
def paging(observed: Observations) -> Findings:
    pages = [call for call in observed.reads if _is_page(observed, call)]
    for call in needed(pages, _("No list tool answered.")):
        yield from _page_faults(call, observed.tools[call.tool].properties)
    for turned in observed.pagings:
        yield from _next_page_faults(turned)


def _is_page(observed: Observations, call: Outcome) -> bool:
    # A job's status may take a cursor too, for a large result, and is no list.
    if not isinstance(call.result, dict) or "job_id" in call.result:
        return False
    only_items = "items" in call.result and call.result.keys() <= {"items", "total"}
    takes_cursor = "cursor" in observed.tools[call.tool].properties
    return takes_cursor or only_items or "next_cursor" in call.result


def _page_faults(call: Outcome, properties: dict[str, Any]) -> Findings:
    page = call.result
    if lacking := [name for name in ("cursor", "limit") if name not in properties]:
        unreachable = "cursor" in lacking and page.get("next_cursor")
        problem = _("returns a list but does not take %(arguments)s")
        yield (fail if unreachable else warn)(call.tool, problem, arguments=", ".join(lacking))
    if not isinstance(page.get("items"), list):
        yield fail(call.tool, _("items is not a list"))
    if "cursor" in properties and not isinstance(page.get("next_cursor", 0), str | None):
        yield fail(call.tool, _("next_cursor is missing, or neither a string nor null"))
    if page.get("next_cursor") == "":
        yield fail(call.tool, _("next_cursor is an empty string, not null"))
    count, limit = len(as_list(page.get("items"))), call.arguments.get("limit")
    if isinstance(limit, int) and count > limit:
        yield fail(call.tool, _("%(count)s items for limit %(limit)s"), count=count, limit=limit)
    elif limit is None and count > DEFAULT_PAGE_SIZE:
        finding = fail if count > MAX_PAGE_SIZE else warn
        yield finding(call.tool, _("%(count)s items with no limit given"), count=count)


def _next_page_faults(turned: PagePair) -> Findings:
    first, second = turned.first, turned.second
    page = as_object(first.result)
    for call in (first, second):
        if call and not (call.succeeded or call.reply.redirected or _is_server_failure(call)):
            yield fail(call.tool, _("a valid limit or cursor got %(answer)s"), answer=call.summary)
    if second and (following := as_object(second.result)):
        repeated = page.get("items") and following.get("items") == page["items"]
        if repeated and following.get("next_cursor") == page["next_cursor"]:
            yield fail(first.tool, _("the second page is the first again"))
        elif repeated:
            yield warn(first.tool, _("the second page has the items of the first"))
    has_more = isinstance(page.get("total"), int) and page["total"] > len(
        as_list(page.get("items"))
    )
    if has_more and page.get("next_cursor", "") is None:
        yield fail(first.tool, _("next_cursor is null although total says there is more"))


@rules.check(
    "size",
    gettext_lazy(
        "Keep each result under about 100 KB: return fewer fields, or a shorter page with a "
        "next_cursor. The AI sees only the first 12,000 characters or so."
    ),
)
def size(observed: Observations) -> Findings:
    for call in successes(observed):
        if (length := len(orjson.dumps(call.result))) > MAX_RESULT_BYTES:
            finding = fail if length > _SURELY_TOO_LARGE else warn
            yield finding(call.tool, _("%(size)s bytes"), size=length)
