"""All of a tenant's data as a ZIP file, streamed in flat memory."""

import base64
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import orjson
from django.db.models import Field, QuerySet
from django.utils import timezone

from relayport.console.offboarding.holdings import Holding, holdings
from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.audit.exports import export_tenant
from relayport_tenants.audit.keys import public_keys_pem
from relayport_tenants.conf import Setting
from relayport_tenants.models import Tenant
from relayport_tenants.scope import tenant_scope
from relayport_tenants.secrets import CiphertextField
from relayport_tools import catalogue
from relayport_tools.jobs.models import ResultPage

# More to leave out of exports, each as `app_label.model` or `app_label.model.field`.
EXPORT_OMIT: Setting[list[str]] = Setting("RELAYPORT_EXPORT_OMIT", [])

FORMAT = "relayport-tenant-export/1"
EXPORT_STARTED, EXPORT_FINISHED = "tenant.export_started", "tenant.export"
BATCH_ROWS = 500
SECRET_NAME = re.compile(
    r"(^|_)(password|passwd|secret|token|credentials?|(api|private|access|signing)_?key)"
    r"(_(hash|digest|key|encrypted))?$"
)
# A stored reply is whole, sensitive fields included. The audit log has it without them.
STORED_REPLIES = (
    "relayport_tools.idempotencykey.result_json",
    "relayport_tools.idempotencykey.pending_entry",
    "relayport_tools.idempotencykey.fingerprint",
)
# Which staff may see a tenant is about the staff.
NOT_THE_TENANTS = "relayport_console"


class _Outflow(io.RawIOBase):
    """What `zipfile` has written since it was last asked."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)


def archive_name(tenant: Tenant) -> str:
    return f"{tenant.slug}-{timezone.now():%Y-%m-%d}.zip"


def exported_holdings(tenant: Tenant) -> list[Holding]:
    return [
        holding
        for holding in holdings(tenant)
        if holding.model._meta.app_label != NOT_THE_TENANTS and holding.label not in _omitted()
    ]


def export_tenant_data(by: Staff, tenant: Tenant) -> Iterator[bytes]:
    """Logged before the first byte, and again once the last has been taken."""
    record_change(by, EXPORT_STARTED, tenant=tenant, record_id=tenant.pk)
    return _stream(by, tenant)


def _stream(by: Staff, tenant: Tenant) -> Iterator[bytes]:
    outflow = _Outflow()
    tables: dict[str, dict[str, Any]] = {}
    with zipfile.ZipFile(outflow, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, chunks in _files(by, tenant, tables):
            with archive.open(name, "w", force_zip64=True) as file:
                for chunk in chunks:
                    file.write(chunk)
                    if ready := outflow.take():
                        yield ready
    yield outflow.take()
    after = {"status": tenant.status, "rows": {name: t["rows"] for name, t in tables.items()}}
    record_change(by, EXPORT_FINISHED, tenant=tenant, record_id=tenant.pk, after=after)


def _files(
    by: Staff, tenant: Tenant, tables: dict[str, dict[str, Any]]
) -> Iterator[tuple[str, Iterable[bytes]]]:
    for holding in exported_holdings(tenant):
        summary = tables[holding.label] = {"rows": 0}
        yield f"tables/{holding.label}.jsonl", _lines(tenant, holding, summary)
    yield "audit/log.jsonl", export_tenant(by, tenant)
    yield "audit/public-key.pem", [public_keys_pem().encode()]
    contents = {"format": FORMAT, "tenant": tenant.slug, "at": timezone.now(), "tables": tables}
    yield "contents.json", [orjson.dumps(contents, option=orjson.OPT_INDENT_2)]


def _lines(tenant: Tenant, holding: Holding, summary: dict[str, Any]) -> Iterator[bytes]:
    """No transaction is held between batches, so a slow download holds nothing up."""
    fields = holding.model._meta.local_concrete_fields
    columns = [field.attname for field in fields if not _is_secret(holding, field)]
    summary["left_out"] = [field.attname for field in fields if field.attname not in columns]
    rows = ahead = (
        _without_sensitive_results(holding.rows).order_by("pk").values_list("pk", *columns)
    )
    while True:
        with tenant_scope(tenant, read_only=True) if holding.by_external_id else nullcontext():
            batch = list(ahead[:BATCH_ROWS])
        if not batch:
            return
        summary["rows"] += len(batch)
        yield b"".join(_line(dict(zip(columns, row[1:], strict=True))) for row in batch)
        ahead = rows.filter(pk__gt=batch[-1][0])


def _line(row: dict[str, Any]) -> bytes:
    return orjson.dumps(row, default=_as_text, option=orjson.OPT_APPEND_NEWLINE)


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _omitted() -> set[str]:
    return {name.lower() for name in (*STORED_REPLIES, *EXPORT_OMIT.value)}


def _is_secret(holding: Holding, field: "Field[Any, Any]") -> bool:
    return (
        isinstance(field, CiphertextField)
        or f"{holding.label}.{field.name.lower()}" in _omitted()
        or (not field.is_relation and bool(SECRET_NAME.search(field.name.lower())))
    )


def _without_sensitive_results(rows: QuerySet[Any]) -> QuerySet[Any]:
    if rows.model is not ResultPage:
        return rows
    tools = catalogue.all_tools().values()
    plain = [tool.name for tool in tools if tool.job and not tool.job.tool.has_sensitive_results]
    return rows.filter(job__tool__in=plain)
