"""What the importer inferred about a tool, with an admin's overrides applied."""

from collections.abc import Iterator
from typing import Any

import yaml
from django.utils.translation import gettext as _

from relayport_tools.sources.calling.idempotency_fields import key_fields
from relayport_tools.sources.calling.secret_fields import sensitive_fields
from relayport_tools.sources.models import SourceTool
from relayport_tools.sources.paging.overrides import describe_paging


def inferred(tool: SourceTool) -> dict[str, Any]:
    operation = tool.operation
    is_write = operation.access == "write"
    key = (operation.idempotency_header or tool.source.idempotency_header) if is_write else ""
    fields = key_fields(operation)
    is_resent = key or any(each.is_always_sent for each in fields)
    key = key or ", ".join(".".join(filter(None, each.path)) for each in fields)
    says_read_only = getattr(operation.binding, "says_read_only", False)
    only_reads = operation.looks_like_read or says_read_only
    plain_id = "id" if "id" in (operation.output_schema or {}).get("properties", ()) else ""
    return {
        "access": operation.access,
        "proposed_as_read": operation.access == tool.imported.access == "write" and only_reads,
        "paging": describe_paging(operation),
        "record_id": (operation.record_id or operation.id_field or plain_id) if is_write else "",
        "sensitive": sensitive_fields(operation),
        "fails_when": operation.fails_when,
        "idempotency_key": key,
        "resend_seconds": operation.resend_seconds if is_resent else 0,
    }


def labelled(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Labels and texts to display for the non-empty values of `inferred`, apart from access."""
    paging, key = facts["paging"], facts["idempotency_key"]
    lines = {
        _("paging"): paging_text(paging) if isinstance(paging, dict) else "",
        _("record id"): facts["record_id"],
        _("sensitive fields"): ", ".join(facts["sensitive"]),
        _("fails when"): facts["fails_when"],
        _("idempotency key"): key and f"{key} ({facts['resend_seconds']} s)",
    }
    return ((label, text) for label, text in lines.items() if text)


def paging_text(paging: dict[str, Any] | str) -> str:
    """Paging as it would be written in a choices file."""
    if isinstance(paging, str):
        return paging
    return yaml.safe_dump(
        paging, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10_000
    ).strip()
