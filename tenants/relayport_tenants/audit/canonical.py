"""The bytes that are hashed and signed. Changing any of them needs a new `FORMAT`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import orjson

FORMAT = "relayport-audit/1"
ERASE = "audit.erase"
EXPIRE = "audit.expire"

# Fields that are set when an entry is written and can never be changed or erased.
FIXED_FIELDS = (
    "at",
    "tenant_id",
    "tenant_slug",
    "kind",
    "tool",
    "access",
    "transport",
    "outcome",
    "approval_id",
    "idempotency_key",
    "record_id",
    "call_id",
    "token_id",
    "token_name",
    "duration_ms",
    "occurrences",
    "removed_json",
)
# Chained only through `details_hash`, so that they can be erased.
DETAIL_FIELDS = ("salt", "actor_id", "actor_json", "arguments_json", "result_json")
HASHED_FIELDS = ("sequence", *FIXED_FIELDS, "sealed_at", "details_hash")
ENTRY_FIELDS = ("sequence", *FIXED_FIELDS, *DETAIL_FIELDS, "erased_by", *HASHED_FIELDS[-2:], "hash")
SIGNED_FIELDS = ("format", "chain", "tenant", "sequence", "hash", "signed_at", "key")

Record = dict[str, Any]


def time_text(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def first_hash(chain_id: object) -> str:
    """The previous hash for a chain's first entry. It ties every entry to its own chain."""
    return sha256(str(chain_id).encode()).hexdigest()


def details_hash(entry: Mapping[str, Any]) -> str:
    # Postgres text cannot hold NUL, so the parts cannot be confused. `stored.py` has this in SQL.
    return sha256("\0".join(entry[name] for name in DETAIL_FIELDS).encode()).hexdigest()


def entry_hash(previous_hash: str, entry: Mapping[str, Any]) -> str:
    values = [entry[name] for name in HASHED_FIELDS]
    return sha256(orjson.dumps([FORMAT, previous_hash, *values])).hexdigest()


def signed_bytes(checkpoint: Mapping[str, Any]) -> bytes:
    return orjson.dumps([checkpoint[name] for name in SIGNED_FIELDS])
