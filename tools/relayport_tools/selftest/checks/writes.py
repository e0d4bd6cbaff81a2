"""Writes, which are tried only when asked for, with the arguments given."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relayport_tools.selftest.checks.errors import refuses_with
from relayport_tools.selftest.checks.rules import (
    CheckRules,
    Findings,
    answer_to,
    declared_tools,
    fail,
    needed,
    warn,
)
from relayport_tools.selftest.survey import Observations, Write
from relayport_tools.selftest.wire import as_object

rules = CheckRules()


@rules.check(
    "samples",
    gettext_lazy(
        "Give --sample 'tool={...}' with the name of a tool in the manifest. A write tool is "
        "called only with both --write and a sample; use test data."
    ),
)
def samples(observed: Observations) -> Findings:
    needed(observed.samples or observed.write, _("No --sample was given."))
    writers = {tool.name for tool in declared_tools(observed) if not tool.read_only}
    for name in observed.samples:
        if name not in observed.tools:
            yield fail(name, _("not in the manifest"))
        elif name in writers and not observed.write:
            yield warn(name, _("a write tool, so not called without --write"))
    if observed.write and writers and writers.isdisjoint(observed.samples):
        yield fail(
            "--write", _("needs a sample for one of %(tools)s"), tools=", ".join(sorted(writers))
        )


def _attempts(observed: Observations) -> list[Write]:
    needed(observed.write, _("Needs --write."))
    return needed(observed.writes, _("No write was tried."))


def _carried_out(observed: Observations) -> list[Write]:
    done = [write for write in _attempts(observed) if write.first.succeeded]
    return needed(done, _("No write succeeded."))


@rules.check(
    "write result",
    gettext_lazy(
        "The sample must succeed with this token, and return at least ok, id and a message "
        'written for a person: "SO-1002 cancelled, 3 items restocked", not "OK".'
    ),
)
def write_result(observed: Observations) -> Findings:
    for call in (write.first for write in _attempts(observed)):
        result = as_object(call.result)
        if not call.succeeded:
            yield fail(call.tool, _("got %(answer)s"), answer=call.summary)
        elif lacking := [field for field in ("ok", "id", "message") if field not in result]:
            yield fail(call.tool, _("the result lacks %(fields)s"), fields=", ".join(lacking))
        elif result["ok"] is not True:
            yield fail(call.tool, _("ok is not true in a successful result"))
        elif str(result["message"] or "").lower().strip(" .!") in ("", "ok", "done", "success"):
            yield warn(call.tool, _('"%(text)s" says too little'), text=result["message"])


@rules.check(
    "replay",
    gettext_lazy(
        "Store each write's result under its tenant and idempotency key, in the same transaction "
        "as the change. For 24 hours, answer the same key with that result and do nothing else."
    ),
)
def replay(observed: Observations) -> Findings:
    for write in _carried_out(observed):
        again = answer_to(write.replay)
        first, second = as_object(write.first.result), as_object(again.result)
        if not again.succeeded:
            yield fail(again.tool, _("the same key got %(answer)s"), answer=again.summary)
        # A replay may add a field, or raise a flag, to say that it is one.
        elif differing := [
            field
            for field in first
            if second.get(field) != first[field] and "replay" not in field.lower()
        ]:
            problem = _("the same key gave another %(fields)s, so the write may have run twice")
            yield fail(again.tool, problem, fields=", ".join(differing))


@rules.check(
    "idempotency_conflict",
    gettext_lazy(
        "Store the arguments with the key. Refuse the same key with other arguments, with the "
        "code idempotency_conflict: 409 over REST, isError over MCP."
    ),
)
def idempotency_conflict(observed: Observations) -> Findings:
    tried = [write.conflict for write in _carried_out(observed) if write.conflict]
    for call in needed(tried, _("The sample has no argument that can be changed.")):
        if not refuses_with(observed, call, "idempotency_conflict"):
            problem = _("the same key with other arguments got %(answer)s")
            yield fail(call.tool, problem, answer=call.summary)
