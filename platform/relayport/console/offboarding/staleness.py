"""Whether a tenant's last export still holds everything that deleting the tenant would destroy.

A change that goes through Relayport commits with an audit entry, so the log tells of it. The
vendor's own code can also change rows, or emit events, with no entry: a checksum tells of those.
Retention and attempts at delivery count for neither, since they go on for days after a suspension.
"""

from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from relayport.console.offboarding.columns import exported_fields, omitted
from relayport.console.offboarding.tables import tenant_tables
from relayport_events.models import Event
from relayport_tenants.audit.canonical import EXPIRE
from relayport_tenants.audit.exports import EXPORT, seal_for_export
from relayport_tenants.audit.models import REFUSALS, REPLAYED, SEALED, UNSEALED, AuditEntry
from relayport_tenants.audit.sealing import REKEY, open_chain
from relayport_tenants.models import Tenant

EXPORT_STARTED, EXPORT_FINISHED = "tenant.export_started", "tenant.export"
# An event that commits after the export began may bear a time from before that.
LATE_EVENTS = timedelta(hours=12)

_CHANGES_NOTHING = (
    Q(kind=AuditEntry.Kind.STAFF, tool__in=[EXPORT_STARTED, EXPORT_FINISHED, EXPORT, REKEY])
    | Q(kind=AuditEntry.Kind.ERASURE, tool=EXPIRE)
    | Q(kind=AuditEntry.Kind.CALL, outcome__in=[*REFUSALS, REPLAYED])
    | (Q(kind=AuditEntry.Kind.CALL) & ~Q(access="write"))
)


def starting_point(tenant: Tenant) -> dict[str, Any]:
    """Taken before an export reads its first row, and logged once the export is whole."""
    # Entries are numbered after they commit, so what these describe is visible from here on.
    sequence = seal_for_export(open_chain(tenant)).length
    tenant.refresh_from_db(fields=["status"])
    began = timezone.now()
    return {
        "status": tenant.status,
        "began": began.isoformat(),
        "sequence": sequence,
        "checksum": _checksum(tenant, began, lock=False),
    }


def last_export(tenant: Tenant) -> AuditEntry | None:
    """The entry of the last whole export, if the tenant was suspended when that began."""
    exports = staff_entries(tenant).filter(tool=EXPORT_FINISHED)
    last = exports.order_by("-at", "-id").first()
    start = (last.arguments or {}).get("after", {}) if last else {}
    return last if "checksum" in start and start["status"] == Tenant.Status.SUSPENDED else None


def is_stale(tenant: Tenant, export: AuditEntry, *, lock: bool = False) -> bool:
    """With `lock`, uncommitted changes are waited for and the rows then stay as they are."""
    start = export.arguments["after"]
    began = datetime.fromisoformat(start["began"])
    return _checksum(tenant, began, lock=lock) != start["checksum"] or logged_since(tenant, export)


def logged_since(tenant: Tenant, export: AuditEntry) -> bool:
    later = Q(chain__tenant=tenant, sequence__gt=export.arguments["after"]["sequence"])
    changes = AuditEntry.objects.filter(tenant=tenant).exclude(_CHANGES_NOTHING)
    # In this order, so that an entry that is sealed in between is still found.
    return changes.filter(UNSEALED).exists() or changes.filter(later).exists()


def staff_entries(tenant: Tenant) -> QuerySet[AuditEntry]:
    # Each half has its own index.
    return AuditEntry.objects.filter(SEALED | UNSEALED, tenant=tenant, kind=AuditEntry.Kind.STAFF)


def _checksum(tenant: Tenant, began: datetime, *, lock: bool) -> str:
    recent_events = Event.objects.filter(tenant=tenant, created_at__gt=began - LATE_EVENTS)
    tables: list[QuerySet[Any, Any]] = [recent_events.values_list("pk")]
    tables += [
        tenant_table.rows.values_list(*columns)
        for tenant_table in tenant_tables(tenant)
        if not (
            tenant_table.is_relayports
            or tenant_table.by_external_id
            or tenant_table.label in omitted()
        )
        and (columns := [field.attname for field in exported_fields(tenant_table)])
    ]
    totals = []
    with connection.cursor() as cursor:
        for rows in tables:
            select, parameters = rows.order_by().query.sql_with_params()
            cursor.execute(
                "SELECT count(*), sum(hashtextextended(ROW(held.*)::text, 0))"
                f" FROM ({select}{' FOR UPDATE' if lock else ''}) AS held",
                parameters,
            )
            count, total = cursor.fetchone()
            if count:
                totals.append(f"{rows.model._meta.label_lower} {count} {total}")
    return sha256("\n".join(totals).encode()).hexdigest()
