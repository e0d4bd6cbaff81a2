"""Finds the changes by staff that are about a person, though someone else made them."""

import re
from collections.abc import Iterator
from typing import Any

import orjson
from django.db.models import QuerySet

from relayport_tenants.audit.models import AuditEntry

STAFF_PREFIX = "staff:"
# Fields of a change that hold a staff member's user name, and those that hold what was typed.
USERNAME_FIELDS = {"username", "owner", "issued_by"}
TYPED_FIELDS = {"reason", "note", "reference"}


def entries_about(actor_id: str, entries: QuerySet[AuditEntry]) -> list[AuditEntry]:
    """Those of `entries` that name the person in what was changed."""
    name = actor_id.removeprefix(STAFF_PREFIX)
    candidates = entries.filter(
        kind__in=[AuditEntry.Kind.STAFF, AuditEntry.Kind.ERASURE],
        arguments_json__icontains=orjson.dumps(name).decode()[1:-1],
    )
    return [
        entry
        for entry in candidates.only("tenant_id", "arguments_json").iterator()
        if any(_names(actor_id, path, text) for path, text in _texts(entry.arguments))
    ]


def _names(actor_id: str, path: tuple[str, ...], text: str) -> bool:
    if "actor_id" in path and text == actor_id:
        return True
    if USERNAME_FIELDS.intersection(path) and STAFF_PREFIX + text == actor_id:
        return True
    # An id such as "7" or "kim" also turns up in notes about other things, and erasing is final.
    if actor_id.isalpha() or actor_id.isdigit() or not TYPED_FIELDS.intersection(path):
        return False
    whole_id = rf"(?<!\w)(?<!\w[.@-]){re.escape(actor_id)}(?![.@-]?\w)"
    return bool(re.search(whole_id, text, re.ASCII | re.IGNORECASE))


def _texts(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from _texts(part, (*path, name))
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part, path)
