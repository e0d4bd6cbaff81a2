"""Writes, exports and tampers with sample logs."""

import io
import json
from contextlib import contextmanager

from django.core.management import call_command
from django.db import connection

from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.exports import export_tenant
from relayport_tenants.audit.keys import trusted_keys
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.sealing import seal_batch
from relayport_tenants.audit.verification import verify_export
from relayport_tenants.models import Tenant

AUDITOR = Staff("sample-auditor", "cli")
LIN = {"id": "u_lin", "name": "Lin Wei 林伟", "role": "member", "department": "Sales"}
SARI = {"id": "u_sari", "name": "Sari", "role": "owner", "department": "Stores"}


def new_tenant(slug="acme"):
    return Tenant.objects.create(slug=slug, name=slug.title())


def call_entry(tenant, actor=LIN, **fields):
    values = {
        "kind": "call",
        "tool": "orders.search",
        "access": "read",
        "transport": "mcp",
        "outcome": "ok",
        "token_id": 1,
        "token_name": "OrgRelay",
        "duration_ms": 12,
        "actor_id": actor["id"] if actor else "",
        "actor_json": json.dumps(actor, ensure_ascii=False) if actor else "",
        "arguments_json": '{"status":"open"}',
    }
    return AuditEntry(tenant=tenant, tenant_slug=tenant.slug, **values | fields)


def log_call(tenant, actor=LIN, **fields):
    entry = call_entry(tenant, actor, **fields)
    entry.save()
    return entry


def log_write(tenant, approval_id="apr_1", actor=LIN, **fields):
    values = {
        "tool": "inventory.adjust",
        "access": "write",
        "idempotency_key": f"key-{approval_id}",
        "record_id": "ADJ-1",
        "arguments_json": '{"sku":"A-1","delta":-2}',
        "result_json": '{"id":"ADJ-1","on_hand":8}',
    }
    return log_call(tenant, actor, approval_id=approval_id, **values | fields)


def seal():
    while seal_batch():
        pass


def exported(tenant):
    return [json.loads(line) for line in b"".join(export_tenant(AUDITOR, tenant)).splitlines()]


def as_text(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def verify(records, keys=None, earlier=None):
    return verify_export(io.StringIO(as_text(records)), keys or trusted_keys(), earlier)


@contextmanager
def as_owner_without_triggers():
    tables = ("relayport_audit_auditentry", "relayport_audit_chain")
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        yield
        for table in tables:
            cursor.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")


def run(*arguments):
    output = io.StringIO()
    call_command("audit", *map(str, arguments), stdout=output)
    return output.getvalue()
