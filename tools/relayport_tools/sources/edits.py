"""Checks an admin's edits to one tool. Bad values raise Django's `ValidationError`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import jmespath
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from jmespath.exceptions import JMESPathTypeError

from relayport_tools.definitions import text_fault
from relayport_tools.pipeline.state import UNSTORABLE
from relayport_tools.sources.documents import Selections
from relayport_tools.sources.models import SourceTool
from relayport_tools.sources.naming import prose
from relayport_tools.sources.operations import DocumentError, McpBinding, Operation

MAX_TITLE = 200


def set_edits(tool: SourceTool, edits: Mapping[str, Any], selections: Selections) -> None:
    """Change `tool` without saving it."""
    operation = tool.imported
    for field, value in edits.items():
        texts = value.values() if isinstance(value, dict) else [value]
        if any(UNSTORABLE.search(str(text)) for text in texts):
            raise ValidationError({field: _("Text cannot hold a NUL or broken Unicode.")})
        setattr(tool, field, value)
    if tool.access == operation.access:
        tool.access = ""
    faults = {
        "access": access_fault(tool.access, operation),
        "title": _title_fault(tool.title),
        "trim": _trim_fault(tool.trim),
    }
    for field in ("description", "trim", "selection", "deprecated"):
        limit = SourceTool._meta.get_field(field).max_length or 0  # type: ignore[union-attr]
        if len(getattr(tool, field)) > limit:
            faults[field] = _("This may have at most %(limit)d characters.") % {"limit": limit}
    if "selection" in edits:
        try:
            selected = tool.selection and selections.apply(operation, tool.selection)
            tool.selected_json = selected.model_dump_json() if selected else ""
        except DocumentError as error:
            faults["selection"] = error.message
    if any(faults.values()):
        raise ValidationError({field: fault for field, fault in faults.items() if fault})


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


def _trim_fault(expression: str) -> str:
    try:
        # Only a search finds an unknown function, or one with too few arguments.
        with suppress(JMESPathTypeError):
            jmespath.search(expression or "@", {})
    except (ValueError, TypeError, RecursionError) as error:
        cause = prose(str(error).partition("\n")[0], 200).rstrip(":")
        return _("This is not a valid JMESPath expression: %(cause)s") % {"cause": cause}
    return ""
