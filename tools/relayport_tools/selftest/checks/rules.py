"""A rule reads the run's observations and yields findings. It passes if it yields none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from django.utils.functional import Promise
from django.utils.translation import gettext as _

from relayport_tools.selftest.catalogue import PublishedTool
from relayport_tools.selftest.clients import Outcome
from relayport_tools.selftest.survey import Observations

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    fails: bool
    text: str


Findings = Iterator[Finding]
Examine = Callable[[Observations], Findings]


class Skip(Exception):
    """There is nothing to judge by. The message says why."""


@dataclass(frozen=True)
class CheckRule:
    name: str
    mend: str | Promise
    examine: Examine
    needs_connection: bool


class CheckRules(list[CheckRule]):
    def check(
        self, name: str, mend: str | Promise, *, needs_connection: bool = True
    ) -> Callable[[Examine], Examine]:
        def register(examine: Examine) -> Examine:
            self.append(CheckRule(name, mend, examine, needs_connection))
            return examine

        return register


def fail(subject: Any, problem: str, **facts: Any) -> Finding:
    text = problem % facts if facts else problem
    return Finding(True, f"{subject}: {text}" if subject else text)


def warn(subject: Any, problem: str, **facts: Any) -> Finding:
    return Finding(False, fail(subject, problem, **facts).text)


def needed(value: T | None, reason: str) -> T:
    """Return `value`, or skip the check with `reason` if it is empty."""
    if not value:
        raise Skip(reason)
    return value


def only_mcp(observed: Observations) -> None:
    needed(observed.transport == "mcp", _("Applies to MCP only."))


def declared_tools(observed: Observations) -> list[PublishedTool]:
    return needed(list(observed.tools.values()), _("The manifest gave no tools."))


def successes(observed: Observations) -> list[Outcome]:
    return needed(observed.results, _("No call succeeded."))


def answer_to(probe: Outcome | None) -> Outcome:
    """Skip the check if the call was not made, or was redirected, which its own check reports."""
    return needed(None if probe and probe.reply.redirected else probe, _("Not tried."))
