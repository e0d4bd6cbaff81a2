"""What an entry can be found by. Case, width and the spaces round a term make no difference."""

import hashlib
from collections.abc import Iterator
from typing import Any, Literal
from unicodedata import normalize

from relayport_tenants.audit.canonical import Record
from relayport_tenants.audit.models import MAX_SEARCHABLE_LENGTH
from relayport_tenants.base.encoding import UNSTORABLE, decode
from relayport_tenants.base.redaction.rule import HIDDEN

TermKind = Literal["record", "approval", "call", "overruled"]

FIELDS = ("id", "kind", "call_id", "approval_id", "record_id", "arguments_json")
# A number under one of these names is an amount, not an id.
AMOUNTS = frozenset({"amount", "count", "delta", "limit", "offset", "page", "price", "quantity"})


def fold(text: str) -> str:
    folded = normalize("NFKC", normalize("NFKC", text).casefold())
    return " ".join(UNSTORABLE.sub("", folded).split())


def hash_of(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def digest(kind: TermKind, text: object = "") -> int:
    """The index holds only this, so it is small and has no copy of what callers sent."""
    return hash_of(f"{kind}:{fold(str(text))}".encode())


# Marks a write whose final outcome may differ from the one in its entry.
OVERRULED = digest("overruled")


def terms_of(entry: Record) -> dict[int, bool]:
    """Each digest, and whether erasure removes it. Secrets were hidden before they were logged."""
    terms = {}
    if entry["kind"] in ("call", "job"):
        values = _values(_parsed(entry["arguments_json"]))
        terms = {digest("record", value): True for value in values}
    terms[digest("call", entry["call_id"])] = False
    if entry["record_id"]:
        terms[digest("record", entry["record_id"])] = False
    if entry["approval_id"]:
        terms[digest("approval", entry["approval_id"])] = False
    return terms


def name_in(actor_json: str) -> str:
    actor = _parsed(actor_json)
    return fold(str(actor.get("name") or "")) if isinstance(actor, dict) else ""


def _parsed(text: str) -> Any:
    try:
        return decode(text) if text else None
    except (ValueError, RecursionError):  # One damaged entry must not stop all indexing.
        return None


def _values(arguments: Any) -> Iterator[str]:
    waiting = [("", arguments)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif isinstance(value, str):
            if 0 < len(value.strip()) <= MAX_SEARCHABLE_LENGTH and value != HIDDEN:
                yield value
        elif type(value) is int and value >= 0 and name not in AMOUNTS:
            yield str(value)
