"""A result's known fields: whether a trim fits them, and how a re-import changes them."""

import difflib
import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from relayport_tools.sources.importing.expressions import expression_fault, fields_read
from relayport_tools.sources.operations import GraphQLBinding, Operation, Schema
from relayport_tools.sources.reading.naming import folded
from relayport_tools.sources.schemas.outputs import MAX_FIELDS

# An output schema is cut at `MAX_FIELDS`, and its write-only fields are dropped after that.
_SURELY_WHOLE = MAX_FIELDS - 5
_FIELDS_LISTED = 20


def trim_fault(trim: str, operation: Operation) -> str:
    if fault := expression_fault(trim):
        return fault
    if not (unknown := _unknown_fields(trim, operation)):
        return ""
    known = list(_result_fields(operation))
    near = [each for name in unknown for each in difflib.get_close_matches(name, known, 2)]
    listed = list(dict.fromkeys([*near, *known]))[:_FIELDS_LISTED]
    return _(
        "The result has no field %(names)s. Its fields include %(known)s. "
        "Write one that the document leaves out as @.%(name)s."
    ) % {"names": ", ".join(unknown), "known": ", ".join(listed), "name": unknown[0]}


def result_changes(old: Operation, new: Operation, trim: str) -> Iterator[str]:
    """The fields that are renamed or gone, and what that does to `trim`."""
    had, has = _result_fields(old), _result_fields(new)
    gone = [name for name in had if _is_missing(name, new)]
    renamed = _renamed(had, has, gone)
    for name in gone:
        facts = {"old": name, "new": renamed.get(name)}
        if name in renamed:
            yield _("result field %(old)s is renamed to %(new)s") % facts
        else:
            yield _("result field %(old)s was removed") % facts
    if broken := [name for name in fields_read(trim) if name in gone]:
        yield _("this breaks the trim %(trim)s, which would give null for %(names)s") % {
            "trim": trim,
            "names": ", ".join(broken),
        }


def _record(operation: Operation) -> Schema:
    """The result or, in a list, each item."""
    record = operation.output_schema or {}
    if operation.paging:
        record = record.get("properties", {}).get("items", {}).get("items", {})
    return record


def _result_fields(operation: Operation) -> Schema:
    return dict(_record(operation).get("properties", {}))


def _unknown_fields(trim: str, operation: Operation) -> list[str]:
    if _record(operation).get("additionalProperties"):
        return []
    return [name for name in fields_read(trim) if _is_missing(name, operation)]


def _is_missing(name: str, operation: Operation) -> bool:
    """Whether the result certainly lacks this field. False if the document does not say."""
    known, binding = _result_fields(operation), operation.binding
    if isinstance(binding, GraphQLBinding) and "..." in binding.selection:
        return name not in re.findall(r"\w+", binding.selection)
    return 0 < len(known) < _SURELY_WHOLE and name not in known


def _renamed(had: Schema, has: Schema, gone: list[str]) -> dict[str, str]:
    """Guess which fields were renamed, from similar spelling, description or position."""
    added = [name for name in has if name not in had]
    signs = (
        lambda old, new: folded(old) == folded(new),
        lambda old, new: had[old].get("description", old) == has[new].get("description"),
        lambda old, new: bool(difflib.get_close_matches(folded(old), [folded(new)])),
        lambda old, new: len(had) == len(has) and list(had).index(old) == list(has).index(new),
        lambda old, new: len(gone) == len(has.keys() - had.keys()) == 1,
    )
    pairs: dict[str, str] = {}
    for sign in signs:
        for old in (name for name in gone if name not in pairs):
            if len(fitting := [new for new in added if sign(old, new)]) == 1:
                pairs[old] = fitting[0]
                added.remove(fitting[0])
    return pairs
