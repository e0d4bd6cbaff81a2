"""Checks an admin's edits to one tool. Bad values raise Django's `ValidationError`."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from relayport_tenants.base.encoding import UNSTORABLE
from relayport_tools.authoring.definitions import text_fault
from relayport_tools.sources.importing.documents import Selections
from relayport_tools.sources.importing.override_checks import set_overrides, with_source_paging
from relayport_tools.sources.importing.trims import trim_fault
from relayport_tools.sources.models import SourceTool
from relayport_tools.sources.operations import DocumentError, McpBinding, Operation
from relayport_tools.sources.paging.overrides import with_paging

MAX_TITLE = 200


def set_edits(
    tool: SourceTool, edits: Mapping[str, Any], selections: Selections, *, reshape: bool = False
) -> None:
    """Apply edits to `tool` without saving it.

    Pass `reshape` if its operation or its source's paging has changed.
    """
    operation, shape, trim = tool.imported, (tool.selection, tool.paging), tool.trim
    set_overrides(tool, edits)
    for field in edits.keys() - SourceTool.OVERRIDES:
        value = edits[field]
        texts = value.values() if isinstance(value, dict) else [value]
        if any(UNSTORABLE.search(str(text)) for text in texts):
            raise ValidationError({field: _("Text cannot hold a NUL or broken Unicode.")})
        setattr(tool, field, value)
    if tool.access == operation.access:
        tool.access = ""
    faults = {"access": access_fault(tool.access, operation), "title": _title_fault(tool.title)}
    for field in ("description", "trim", "selection", "deprecated"):
        limit = SourceTool._meta.get_field(field).max_length or 0  # type: ignore[union-attr]
        if len(getattr(tool, field)) > limit:
            faults[field] = _("This may have at most %(limit)d characters.") % {"limit": limit}
    if any(faults.values()):
        raise ValidationError({field: fault for field, fault in faults.items() if fault})
    if reshape or shape != (tool.selection, tool.paging):
        shaped = _shaped(tool, operation, selections)
        tool.selected_json = "" if shaped == operation else shaped.model_dump_json()
    # An existing trim is not checked again, even if its fields are gone. A re-import reports that.
    is_new = tool.trim != trim or (tool.selection != shape[0] and not reshape)
    if is_new and (fault := trim_fault(tool.trim, tool.operation)):
        raise ValidationError({"trim": fault})


def _shaped(tool: SourceTool, operation: Operation, selections: Selections) -> Operation:
    try:
        if tool.selection:
            operation = selections.apply(operation, tool.selection)
    except DocumentError as error:
        raise ValidationError({"selection": error.message}) from None
    try:
        if tool.paging:
            return with_paging(operation, tool.paging)
    except DocumentError as error:
        raise ValidationError({"paging": error.message}) from None
    return with_source_paging(operation, tool.source.paging)


def access_fault(access: str, operation: Operation) -> str:
    if access not in ("", *SourceTool.Access.values):
        return _("Access is read or write.")
    binding = operation.binding
    if access == "read" and isinstance(binding, McpBinding) and not binding.says_read_only:
        return _("The server does not say that this tool is read-only, so it stays a write.")
    return ""


def _title_fault(title: Any) -> str:
    texts = title.values() if isinstance(title, dict) else [title]
    if not all(isinstance(text, str) and len(text) <= MAX_TITLE for text in texts):
        return _("A title is a text of at most %(limit)d characters.") % {"limit": MAX_TITLE}
    return text_fault(title) if title else ""
