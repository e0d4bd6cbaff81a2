"""The contract's versioning rules, as pure functions over manifests and their tool entries."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.authoring.portable import as_enforced
from relayport_tools.manifests.narrowing import narrowings

Entry = Mapping[str, Any]

BREAKING = frozenset(
    {"tool_removed", "tool_renamed", "read_turned_write"}
    | {"argument_removed", "argument_narrowed", "argument_required", "default_changed"}
)


@dataclass(frozen=True)
class Change:
    """`kind` is one of `BREAKING`, `tool_added` or `tool_changed`."""

    tool: str
    kind: str
    detail: str
    argument: str = ""

    @property
    def breaking(self) -> bool:
        return self.kind in BREAKING

    @property
    def message(self) -> str:
        return f"{self.tool}: {self.detail}"


def compare_tools(old: Iterable[Entry], new: Iterable[Entry]) -> list[Change]:
    """Every difference between two lists of entries with `name`, `access` and `inputSchema`."""
    before = {tool["name"]: tool for tool in old}
    after = {tool["name"]: tool for tool in new}
    added = {name: tool for name, tool in after.items() if name not in before}
    changes: list[Change] = []
    for name, tool in before.items():
        if name in after:
            changes += _compare_tool(tool, after[name])
        elif twin := next(
            (other for other in added if _has_same_definition(tool, added[other])), None
        ):
            del added[twin]
            detail = _("the tool was removed, or renamed to %(name)s") % {"name": twin}
            changes.append(Change(name, "tool_renamed", detail))
        else:
            changes.append(Change(name, "tool_removed", _("the tool was removed")))
    return changes + [Change(name, "tool_added", _("the tool is new")) for name in added]


def breaking_changes(old: Iterable[Entry], new: Iterable[Entry]) -> list[Change]:
    """The breaking changes that keeping the old tool would avoid.

    A changed default is left out, because the upstream applies it to the old tool too.
    """
    changes = compare_tools(old, new)
    return [change for change in changes if change.breaking and change.kind != "default_changed"]


def _has_same_definition(old: Entry, new: Entry) -> bool:
    return all(old.get(key) == new.get(key) for key in ("access", "inputSchema", "outputSchema"))


def _compare_tool(old: Entry, new: Entry) -> list[Change]:
    if breaks := list(_breaks(old, new)):
        return breaks
    if fields := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
        detail = _("compatible change to %(fields)s") % {"fields": ", ".join(fields)}
        return [Change(old["name"], "tool_changed", detail)]
    return []


def _breaks(old: Entry, new: Entry) -> Iterator[Change]:
    if old["access"] == "read" and new["access"] != "read":
        yield Change(old["name"], "read_turned_write", _("a read tool became a write tool"))
    for found in narrowings(as_enforced(old["inputSchema"]), as_enforced(new["inputSchema"])):
        facts = {"argument": found.argument, "detail": found.detail}
        wording = (
            _("argument %(argument)s %(detail)s") if found.argument else _("the input %(detail)s")
        )
        yield Change(old["name"], found.kind, wording % facts, found.argument)


def version_note(old: Entry, new: Entry) -> str | None:
    """A warning if the manifest changed but its version was not raised."""
    if _content(old) == _content(new):
        return None
    facts = {"old": old.get("version") or _("none"), "new": new.get("version") or _("none")}
    if _rank(new.get("version")) <= _rank(old.get("version")):
        return (
            _("The manifest changed but its version was not raised (%(old)s to %(new)s).") % facts
        )
    return None


def _content(manifest: Entry) -> dict[str, Any]:
    return {
        **manifest,
        "version": None,
        "tools": {tool["name"]: tool for tool in manifest["tools"]},
    }


def _rank(version: object) -> tuple:
    """Orders `1.9` < `1.10.0-rc.1` < `1.10.0`, and ignores what follows a `+`."""
    text = str(version or "").partition("+")[0]
    release, preview = re.split(r"(?=-?[a-zA-Z])|$", text.lstrip("vV"), maxsplit=1)
    numbers = [int(number) for number in re.findall(r"\d{1,20}", release)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers, not preview, re.sub(r"\d+", lambda number: number[0].zfill(20), preview)
