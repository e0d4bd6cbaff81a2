"""Checks the connector's error responses."""

import re

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relayport_tenants.base.errors import ERRORS_BY_CODE
from relayport_tools.selftest.checks.rules import (
    CheckRules,
    Findings,
    answer_to,
    fail,
    needed,
    warn,
)
from relayport_tools.selftest.clients import INVALID_PARAMS, OLD_PROTOCOL, Outcome
from relayport_tools.selftest.survey import Observations

rules = CheckRules()

# A shorter token might appear in a message by chance.
_MIN_RECOGNISABLE_TOKEN = 8
_LEAKS = [
    (
        gettext_lazy("a stack trace"),
        r"Traceback \(most recent|File \"[^\"]{1,200}\", line \d|goroutine \d+ \["
        r"|\bat [^\n]{1,200}\.(?:[cm]?js|ts|java|kt|cs|php):(?:line )?\d",
    ),
    (
        gettext_lazy("SQL"),
        r"\bSELECT\b.{1,300}\bFROM\b|\bINSERT INTO\b|\bUPDATE \S{1,80} SET\b|\bDELETE FROM\b"
        r"|SQLSTATE|violates (?:unique|foreign key|not-null|check) constraint",
    ),
    (
        gettext_lazy("a file path"),
        r"(?<![\w/.:])/(?:home|usr|var|opt|srv|app|etc|tmp|root|Users)/[\w./-]{0,200}\.\w"
        r"|\b[A-Z]:\\\w{1,80}\\|site-packages/|node_modules/",
    ),
]


def statuses_for(code: str) -> tuple[int, ...]:
    return (400, 422) if code == "invalid_arguments" else (ERRORS_BY_CODE[code].status,)


def refuses_with(observed: Observations, outcome: Outcome, code: str) -> bool:
    if observed.transport == "mcp":
        return outcome.is_error_result and outcome.code == code
    return outcome.code == code and outcome.reply.status in statuses_for(code)


def _is_invalid_params(outcome: Outcome) -> bool:
    return outcome.rpc_error.get("code") == INVALID_PARAMS


@rules.check(
    "unknown tool",
    gettext_lazy(
        "Answer a call of a tool that does not exist with JSON-RPC error -32602 over MCP, and "
        "with 404 and the code unknown_tool over REST."
    ),
)
def unknown_tool(observed: Observations) -> Findings:
    outcome = answer_to(observed.unknown_tool)
    if observed.transport == "mcp":
        right = _is_invalid_params(outcome)
    else:
        right = refuses_with(observed, outcome, "unknown_tool")
    if not right:
        yield fail(outcome.tool, _("got %(answer)s"), answer=outcome.summary)


@rules.check(
    "invalid arguments",
    gettext_lazy(
        "Validate arguments against inputSchema. Refuse with JSON-RPC error -32602 or isError "
        "over MCP, and with 422 or 400 over REST; the code is invalid_arguments."
    ),
)
def invalid_arguments(observed: Observations) -> Findings:
    answered = [outcome for outcome in observed.invalid if not outcome.reply.redirected]
    for outcome in needed(answered, _("No read tool has an argument that can be given wrongly.")):
        if _is_invalid_params(outcome) or refuses_with(observed, outcome, "invalid_arguments"):
            continue
        finding = warn if outcome.is_error_result and not outcome.code else fail
        problem = (
            _("an argument of the wrong type got %(answer)s")
            if outcome.arguments
            else _("a missing argument got %(answer)s")
        )
        yield finding(outcome.tool, problem, answer=outcome.summary)


def _refusals(observed: Observations) -> list[Outcome]:
    probes = [observed.unknown_tool, observed.wrong_token, observed.no_token, *observed.invalid]
    probes += [call for write in observed.writes for call in (write.replay, write.conflict)]
    return [call for call in [*probes, *observed.calls] if call and not call.succeeded]


@rules.check(
    "error shapes",
    gettext_lazy(
        'Give every error as {"error": {"code", "message"}} with one of the contract\'s codes: '
        "over MCP in the structuredContent of a result with isError true, over REST with the "
        "status that belongs to the code."
    ),
)
def error_shapes(observed: Observations) -> Findings:
    refusals = [
        call
        for call in observed.calls
        if call.is_error_result or call.rpc_error or 400 <= call.reply.status < 500
    ]
    disguised = [call for call in observed.results if _is_error_body(call.result)]
    for call in disguised:
        yield fail(call.tool, _("an error was sent as a successful result"))
    for call in needed(refusals, _("No call was refused; a --sample can provoke a refusal.")):
        if observed.transport == "rest":
            yield from _body_faults(call)
            if call.code in ERRORS_BY_CODE and not refuses_with(observed, call, call.code):
                yield fail(call.tool, _("wrong status for the code: %(got)s"), got=call.summary)
        elif call.is_error_result:
            yield from _result_faults(observed, call)
        elif not _is_invalid_params(call) and call.reply.status != 403:
            yield fail(call.tool, _("got %(answer)s, not isError"), answer=call.summary)


def _is_error_body(result: object) -> bool:
    return (
        isinstance(result, dict) and result.keys() <= {"error", "ok"} and bool(result.get("error"))
    )


def _result_faults(observed: Observations, call: Outcome) -> Findings:
    if "structuredContent" in call.envelope:
        yield from _body_faults(call)
    elif observed.initialize_result.get("protocolVersion") != OLD_PROTOCOL:
        yield fail(call.tool, _("no structuredContent"))
    elif not call.code:
        yield warn(call.tool, _("the error has no code"))


def _body_faults(call: Outcome) -> Findings:
    message = call.error.get("message")
    if not (isinstance(call.error.get("code"), str) and isinstance(message, str) and message):
        yield fail(call.tool, _("no code and message in %(answer)s"), answer=call.summary)
    elif call.code not in ERRORS_BY_CODE:
        yield warn(call.tool, _("%(code)s is not one of the contract's codes"), code=call.code)


@rules.check(
    "error messages",
    gettext_lazy(
        "People read these messages. Keep stack traces, SQL, file paths and tokens in your log, "
        "and answer with a plain sentence."
    ),
)
def error_messages(observed: Observations) -> Findings:
    for call in needed(_refusals(observed), _("Not tried.")):
        said = [call.error.get("message"), call.rpc_error.get("message"), *call.texts]
        text = "\n".join(map(str, filter(None, said))) or call.reply.content.decode(
            errors="replace"
        )
        for leak, pattern in _LEAKS:
            if re.search(pattern, text[:100_000]):
                yield fail(call.tool, _("the message holds %(leak)s"), leak=leak)
        for token in (observed.token, observed.made_up_token):
            if len(token) >= _MIN_RECOGNISABLE_TOKEN and token.encode() in call.reply.content:
                yield fail(call.tool, _("the answer repeats the token"))
