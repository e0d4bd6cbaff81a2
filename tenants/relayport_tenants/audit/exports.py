"""The two exports. Each is logged before its first byte, and streams in flat memory."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import asdict

import orjson
from django.db.models import QuerySet

from relayport_tenants.audit.canonical import Record
from relayport_tenants.audit.changes import Staff, change_entry, record_change
from relayport_tenants.audit.models import AuditEntry, Chain
from relayport_tenants.audit.sealing import into_chain, open_chain, seal_chain
from relayport_tenants.audit.search import Search, entries_at, newest_positions, that_fit
from relayport_tenants.audit.stored import (
    BATCH_ENTRIES,
    as_records,
    records_of,
)
from relayport_tenants.models import Tenant

EXPORT = "audit.export"
CSV_COLUMNS = (
    "at",
    "tenant_slug",
    "sequence",
    "kind",
    "tool",
    "access",
    "outcome",
    "actor_id",
    "actor_name",
    "approval_id",
    "record_id",
    "token_name",
    "transport",
    "idempotency_key",
    "call_id",
    "duration_ms",
    "occurrences",
    "erased_by",
    "arguments_json",
    "result_json",
)
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export_chain(by: Staff, chain: Chain) -> Iterator[bytes]:
    """The whole chain as JSON Lines, up to and including the entry that logs this export."""
    into_chain(chain, change_entry(by, EXPORT, after={"format": "jsonl"})).save()
    return _json_lines(seal_chain(chain.tenant_id) or chain)


def export_tenant(by: Staff, tenant: Tenant | None) -> Iterator[bytes]:
    return export_chain(by, open_chain(tenant))


def export_csv(
    by: Staff, entries: QuerySet[AuditEntry], search: Search, *, tenant: Tenant | None
) -> Iterator[bytes]:
    """What a search finds, newest first. It is logged under `tenant`."""
    terms = {name: value for name, value in asdict(search).items() if value}
    # These may hold a person's id, and erasing that person would not reach this entry.
    terms |= dict.fromkeys(terms.keys() & {"actor_id", "q"}, "…")
    record_change(by, EXPORT, tenant=tenant, after={"format": "csv", "search": terms})
    return _csv_lines(search.within(entries))


def spreadsheet_text(value: object) -> object:
    """Keep a spreadsheet from running a cell as a formula."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(FORMULA_STARTS)
    ):
        return f"'{value}"
    return value


def _json_lines(chain: Chain) -> Iterator[bytes]:
    for batch in records_of(chain):
        yield b"".join(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in batch)


def _csv_lines(alternatives: list[QuerySet[AuditEntry]]) -> Iterator[bytes]:
    # Excel reads UTF-8 only after a byte order mark.
    yield _as_csv([CSV_COLUMNS]).encode("utf-8-sig")
    fields = ["actor_json" if column == "actor_name" else column for column in CSV_COLUMNS]
    after = None
    while positions := newest_positions(alternatives, BATCH_ENTRIES, after):
        positions = that_fit(positions)
        yield _as_csv(map(_cells, as_records(entries_at(positions), fields))).encode()
        after = positions[-1]


def _cells(record: Record) -> Iterable[object]:
    record["actor_name"] = orjson.loads(record["actor_json"] or "{}").get("name")
    return [spreadsheet_text(record[column]) for column in CSV_COLUMNS]


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoting every cell keeps it whole where a spreadsheet also splits at semicolons.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
