"""What an import would do to a source's tools. Nothing here touches the database."""

import copy
import difflib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from relayport_tools import contract
from relayport_tools.manifest import manifest_entry
from relayport_tools.manifests.versioning import breaking_changes
from relayport_tools.sources.building import build_tool
from relayport_tools.sources.choices import EVERYTHING, Choices, ToolChoices, matches
from relayport_tools.sources.documents import Selections, read_document
from relayport_tools.sources.edits import access_fault, set_edits
from relayport_tools.sources.fetching import Fetched
from relayport_tools.sources.models import Source, SourceTool
from relayport_tools.sources.operations import Document, DocumentError, Operation

Status = SourceTool.Status
_VERSION = re.compile(r"_v(\d+)$")
_LONGEST_ACTION = 40


class Verdict(TextChoices):
    BREAKING = "breaking", _("Breaks its callers")
    GONE = "gone", _("No longer in the document")
    REMOVED = "removed", _("No longer chosen")
    CHANGED = "changed", _("Changed")
    NEW = "new", _("New")
    UNCHANGED = "unchanged", _("Unchanged")
    LEFT_OUT = "left_out", _("Not included")


@dataclass
class Step:
    verdict: Verdict
    source: Source
    # As it would be. For a breaking change, the new version that would stand beside `old`.
    tool: SourceTool
    old: SourceTool | None = None
    details: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return (self.old or self.tool).name

    @property
    def is_forbidden(self) -> bool:
        """By the contract's versioning rules, unless the old tool stays and is deprecated."""
        return self.verdict in (Verdict.BREAKING, Verdict.GONE)

    @property
    def entry(self) -> dict[str, Any]:
        return _entry(self.source, self.tool)

    def diff(self) -> list[str]:
        """The lines of the manifest entry that change, each with its sign and some context."""
        entries = (_entry(self.source, self.old or self.tool), self.entry)
        old, new = (json.dumps(each, indent=2, ensure_ascii=False).splitlines() for each in entries)
        return list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]


@dataclass
class Preview:
    source: Source
    document: Document
    steps: list[Step]
    # The names of the source's own settings that a re-import changes.
    settings: list[str] = field(default_factory=list)

    def having(self, *verdicts: Verdict) -> list[Step]:
        return [step for step in self.steps if step.verdict in verdicts]

    @property
    def forbidden(self) -> list[Step]:
        return [step for step in self.steps if step.is_forbidden]

    def report(self) -> dict[str, Any]:
        """Every operation is under `tools` or `skipped`. A re-import has `changes` too."""
        kept = self.having(Verdict.NEW, Verdict.UNCHANGED, Verdict.CHANGED, Verdict.BREAKING)
        skipped = [each.model_dump() for each in self.document.skipped] + [
            {"operation": step.tool.identity, "reason": str(_("It was not included."))}
            for step in self.having(Verdict.LEFT_OUT, Verdict.REMOVED)
        ]
        report: dict[str, Any] = {"tools": [step.entry for step in kept], "skipped": skipped}
        if any(step.old for step in self.steps):
            report["changes"] = [
                {"tool": step.name, "change": step.verdict.value, "details": step.details}
                | ({"new_version": step.tool.name} if step.verdict == Verdict.BREAKING else {})
                for step in self.steps
                if step.verdict not in (Verdict.UNCHANGED, Verdict.LEFT_OUT)
            ]
        if self.settings:
            report["changed_settings"] = self.settings
        return report


def preview_import(
    source: Source,
    fetched: Fetched,
    choices: Choices,
    *,
    stored: Sequence[SourceTool] = (),
    taken: Collection[str] = (),
    complete: bool = False,
) -> Preview:
    """`stored` are the source's tools so far, and `taken` the names of all others.

    Choices add to those made earlier, unless they are `complete`, as a choices file's are.
    """
    live = {tool.identity: tool for tool in stored if tool.status != Status.SUPERSEDED}
    used = {*taken, *(tool.name for tool in stored)}
    given = {identity: tool.name for identity, tool in live.items()}
    given |= _chosen_names(choices, stored, used)
    try:
        document = read_document(
            fetched.content, url=fetched.url, given=given, taken=used, subject=source.name
        )
    except DocumentError as error:
        raise ValidationError(error.message) from None
    if source.kind and source.kind != document.kind:
        raise ValidationError(
            _("This source is %(kind)s, and the document is of another kind.")
            % {"kind": source.get_kind_display()}
        )
    if fetched.kind and fetched.kind != document.kind:
        raise ValidationError(
            _("The kind is given as %(given)s, but the document is %(found)s.")
            % {"given": fetched.kind, "found": document.kind}
        )
    chosen = _chosen(choices, document, stored)
    used |= {operation.name for operation in document.operations}
    comparer = _Comparer(source, Selections(fetched.content), used, complete)
    steps = [
        comparer.step(operation, live.pop(operation.identity, None), chosen.get(operation.identity))
        for operation in document.operations
    ]
    reasons = {each.operation: [each.reason] for each in document.skipped}
    steps += [
        Step(Verdict.GONE, source, tool, tool, reasons.get(identity, []))
        for identity, tool in live.items()
        if tool.status == Status.CURRENT
    ]
    steps.sort(key=lambda step: step.name)
    return Preview(source, document, steps)


def _entry(source: Source, tool: SourceTool) -> dict[str, Any]:
    return manifest_entry(build_tool(source, tool))


def _alias(name: str) -> str:
    return name.replace(".", "_")


def _chosen_names(choices: Choices, stored: Sequence[SourceTool], used: set[str]) -> dict[str, str]:
    """The names that the choices give to operations that are not tools yet."""
    owners = {tool.name: tool.identity for tool in stored}
    known = {identity: name for name, identity in owners.items()}
    aliases = set(map(_alias, used))
    names: dict[str, str] = {}
    for name, choice in choices.tools.items():
        if not choice.operation or owners.get(name) == choice.operation:
            continue
        if other := known.get(choice.operation) or names.get(choice.operation):
            fault = _("%(name)s: this operation is already %(other)s. A tool is never renamed.")
        elif not contract.TOOL_NAME.fullmatch(name) or name.startswith("jobs."):
            fault = _(
                "%(name)s: a tool's name is domain.action in lower case, as in orders.search."
            )
        elif _alias(name) in aliases:
            fault = _("%(name)s: another tool has this name.")
        else:
            names[choice.operation] = name
            aliases.add(_alias(name))
            continue
        raise ValidationError(fault % {"name": name, "other": other})
    return names


def _chosen(
    choices: Choices, document: Document, stored: Sequence[SourceTool]
) -> dict[str, ToolChoices]:
    """By identity. A name or pattern that fits nothing is surely a slip, so it is refused."""
    chosen: dict[str, ToolChoices] = {}
    identities = {each.name: each.identity for each in document.operations}
    for pattern in choices.include:
        fitting = [each.identity for each in document.operations if matches(pattern, each)]
        if not fitting and [pattern] != EVERYTHING:
            raise _fits_nothing(pattern, identities)
        chosen |= dict.fromkeys(fitting, ToolChoices())
    identities |= {tool.name: tool.identity for tool in stored}
    reasons = {each.operation: each.reason for each in document.skipped}
    for name, choice in choices.tools.items():
        if name not in identities and choice.operation in reasons:
            raise ValidationError(f"{name}: {reasons[choice.operation]}")
        if name not in identities:
            known = identities.values() if choice.operation else identities
            raise _fits_nothing(choice.operation or name, known)
        chosen[identities[name]] = choice
    return chosen


def _fits_nothing(wanted: str, known: Collection[str]) -> ValidationError:
    message = _("No usable operation matches %(wanted)s.") % {"wanted": wanted}
    if near := difflib.get_close_matches(wanted[:200], known):
        message += " " + _("The nearest: %(names)s.") % {"names": ", ".join(near)}
    return ValidationError(message)


class _Comparer:
    def __init__(
        self, source: Source, selections: Selections, used: set[str], complete: bool
    ) -> None:
        self.source, self.selections, self.complete = source, selections, complete
        self.aliases = set(map(_alias, used))

    def step(
        self, operation: Operation, old: SourceTool | None, choice: ToolChoices | None
    ) -> Step:
        tool = (
            copy.copy(old) if old else SourceTool(name=operation.name, identity=operation.identity)
        )
        tool.imported_json = operation.model_dump_json()
        tool.status, tool.retired_at = Status.CURRENT, None
        if choice is None and old is None:
            return Step(Verdict.LEFT_OUT, self.source, tool)
        if choice is None and old and self.complete:
            return Step(Verdict.REMOVED, self.source, old, old)
        edits = choice.edits(complete=self.complete) if choice else {}
        breaks = list(self._carry_over(tool, operation, edits))
        try:
            set_edits(tool, edits, self.selections)
        except ValidationError as error:
            raise ValidationError([f"{tool.name}: {each}" for each in error.messages]) from None
        if old is None:
            return Step(Verdict.NEW, self.source, tool)

        before, after = _entry(self.source, old), _entry(self.source, tool)
        if breaks := breaks + [change.detail for change in breaking_changes([before], [after])]:
            tool.pk, tool._state.adding, tool.deprecated = None, True, ""
            tool.name = self._next_version(old.name)
            tool.imported_json = operation.model_copy(update={"name": tool.name}).model_dump_json()
            return Step(Verdict.BREAKING, self.source, tool, old, breaks)
        details = list(_compatible_changes(old, tool, before, after))
        return Step(
            Verdict.CHANGED if details else Verdict.UNCHANGED, self.source, tool, old, details
        )

    def _carry_over(
        self, tool: SourceTool, operation: Operation, edits: dict[str, Any]
    ) -> Iterator[str]:
        """Fit earlier edits to the new operation, and name those that cannot be kept."""
        if access_fault(tool.access, operation):
            if edits.get("access") == tool.access:
                del edits["access"]
            tool.access = ""
        if tool.selection and edits.get("selection", tool.selection) == tool.selection:
            edits.pop("selection", None)
            try:
                set_edits(tool, {"selection": tool.selection}, self.selections)
            except ValidationError as error:
                tool.selection = tool.selected_json = ""
                yield from error.messages

    def _next_version(self, name: str) -> str:
        domain, _dot, action = name.partition(".")
        version = _VERSION.search(action)
        for number in count(int(version[1]) + 1 if version else 2):
            suffix = f"_v{number}"
            name = f"{domain}.{_VERSION.sub('', action)[: _LONGEST_ACTION - len(suffix)]}{suffix}"
            if _alias(name) not in self.aliases:
                break
        self.aliases.add(_alias(name))
        return name


def _compatible_changes(
    old: SourceTool, new: SourceTool, before: dict[str, Any], after: dict[str, Any]
) -> Iterator[str]:
    had, has = (entry["inputSchema"]["properties"] for entry in (before, after))
    details = [_("new argument %(name)s") % {"name": name} for name in has if name not in had]
    details += [
        _("argument %(name)s changed") % {"name": name}
        for name in had
        if has.get(name) != had[name]
    ]
    fields = [
        *(
            key
            for key in {*before, *after}
            if key != "inputSchema" and before.get(key) != after.get(key)
        ),
        *(key for key in SourceTool.EDITS if getattr(old, key) != getattr(new, key)),
    ]
    details += [_("%(field)s changed") % {"field": key} for key in sorted(set(fields))]
    is_same = (old.status, old.imported, old.selected_json) == (
        new.status,
        new.imported,
        new.selected_json,
    )
    yield from details if details or is_same else [str(_("the upstream's definition changed"))]
