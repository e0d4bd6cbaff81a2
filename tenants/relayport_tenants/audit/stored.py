"""Reads a chain from the database in the format of an export.

Nothing here hashes or signs. Entries are returned exactly as they are stored.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import F, Func, IntegerField, QuerySet, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast
from django.utils.translation import gettext as _

from relayport_tenants.audit.canonical import (
    DETAIL_FIELDS,
    ENTRY_FIELDS,
    FORMAT,
    Record,
    time_text,
)
from relayport_tenants.audit.models import AuditEntry, Chain

BATCH_ENTRIES = 1000
BATCH_BYTES = 4 * 1024 * 1024

_TIME = """to_char(%(expressions)s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""
_HEX = "encode(%(expressions)s, 'hex')"
_DETAILS = r" || '\x00'::bytea || ".join(
    f"convert_to(coalesce({name}::text, ''), 'UTF8')" for name in DETAIL_FIELDS
)
_COLUMNS = {
    "at": Func("at", template=_TIME, output_field=TextField()),
    "sealed_at": Func("sealed_at", template=_TIME, output_field=TextField()),
    "call_id": Cast("call_id", TextField()),
    "salt": Cast("salt", TextField()),
    "details_hash": Func("details_hash", template=_HEX, output_field=TextField()),
    "hash": Func("hash", template=_HEX, output_field=TextField()),
    # Hashed in Postgres, so that the sealer never fetches large arguments or results.
    "hash_of_details": RawSQL(f"encode(sha256({_DETAILS}), 'hex')", [], output_field=TextField()),
}
DETAILS_SIZE = Func(
    F("arguments_json"),
    F("result_json"),
    template="octet_length(%(expressions)s)",
    arg_joiner=") + octet_length(",
    output_field=IntegerField(),
)


class ExpiredWhileReading(Exception):
    """Retention removed entries that a reader had not reached yet."""


def as_records(entries: QuerySet[AuditEntry], fields: Sequence[str]) -> list[Record]:
    """The named fields, each in the form that is hashed."""
    rows = entries.values_list(*(_COLUMNS.get(name, name) for name in fields))
    return [dict(zip(fields, row, strict=True)) for row in rows]


def entries_between(chain: Chain, after: int, through: int) -> QuerySet[AuditEntry]:
    entries = AuditEntry.objects.filter(chain=chain, sequence__gt=after, sequence__lte=through)
    return entries.order_by("sequence")


def checkpoint_of(chain: Chain) -> Record:
    return {
        "type": "checkpoint",
        "format": FORMAT,
        "chain": str(chain.pk),
        "tenant": chain.tenant_slug,
        "sequence": chain.length,
        "hash": chain.head,
        "signed_at": time_text(chain.signed_at),
        "key": chain.key,
        "signature": chain.signature,
    }


def records_of(chain: Chain) -> Iterator[list[Record]]:
    """The header, the entries and the checkpoint, in batches. No transaction or cursor is held
    between batches, so a slow download holds nothing up and PgBouncer is no obstacle."""
    position = chain.expired_through
    yield [
        {
            "type": "header",
            "format": FORMAT,
            "chain": str(chain.pk),
            "tenant": chain.tenant_slug,
            "after_sequence": position,
            "after_hash": chain.expired_hash,
        }
    ]
    while position < chain.length:
        end = _end_of_batch(chain, position)
        batch = as_records(entries_between(chain, position, end), ENTRY_FIELDS)
        if len(batch) < end - position and _reloaded(chain).expired_through > position:
            raise ExpiredWhileReading(
                _("Old entries expired while they were being read. Start again.")
            )
        if any((entry["erased_by"] or 0) > chain.length for entry in batch):
            # An entry was erased after we began. Extend the export to include the entry that
            # records the erasure.
            chain = _reloaded(chain)
        yield [{"type": "entry", **entry} for entry in batch]
        if not batch:
            break  # Entries are missing, which verification reports.
        position = end
    yield [checkpoint_of(chain)]


def fitting(sizes: Sequence[tuple[Any, int]]) -> list[Any]:
    """The keys of as many leading rows as make one batch: at least one."""
    keys, total = [], 0
    for key, size in sizes:
        keys.append(key)
        total += size
        if total >= BATCH_BYTES:
            break
    return keys


def _end_of_batch(chain: Chain, position: int) -> int:
    ahead = entries_between(chain, position, chain.length)
    sequences = fitting(list(ahead.values_list("sequence", DETAILS_SIZE)[:BATCH_ENTRIES]))
    return sequences[-1] if sequences else chain.length


def _reloaded(chain: Chain) -> Chain:
    return Chain.objects.get(pk=chain.pk)
