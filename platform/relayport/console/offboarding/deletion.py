"""The last step of offboarding: the tenant and its rows go, and its audit trail stays."""

from collections import Counter
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection, transaction
from django.db.models import ProtectedError, RestrictedError
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport.console.offboarding.archive import EXPORT_FINISHED
from relayport.console.offboarding.holdings import in_order_of_deletion
from relayport_tenants.audit.changes import Staff, record_change, snapshot
from relayport_tenants.audit.models import (
    SEALED,
    UNSEALED,
    AuditEntry,
    Chain,
    DailyToolCalls,
    FailureRun,
    HourlyCalls,
)
from relayport_tenants.audit.sealing import open_chain, seal_chain
from relayport_tenants.models import Tenant
from relayport_tenants.sweeping import BATCH_SIZE
from relayport_tenants.tenants import EDITABLE
from relayport_tools.jobs.models import Job
from relayport_tools.models import IdempotencyKey


def final_export_time(tenant: Tenant) -> datetime | None:
    """When a whole export was last taken, if the tenant has been suspended ever since it began."""
    steps = AuditEntry.objects.filter(
        SEALED | UNSEALED,  # Each half has its own index.
        tenant=tenant,
        kind=AuditEntry.Kind.STAFF,
        tool__in=[EXPORT_FINISHED, "tenant.update"],
        arguments_json__contains='"status":',
    )
    last = steps.order_by("-at", "-id").first()
    if last and last.tool == EXPORT_FINISHED:
        statuses = {tenant.status, last.arguments["after"]["status"]}
        return last.at if statuses == {Tenant.Status.SUSPENDED} else None
    return None


def delete_tenant(by: Staff, tenant: Tenant, *, confirm: str, skip_export: bool = False) -> Chain:
    """All or nothing. `confirm` repeats the slug. Returns the chain that holds the audit trail."""
    if confirm != tenant.slug:
        message = _("Type %(slug)s to confirm.") % {"slug": tenant.slug}
        raise ValidationError({"confirm": message})
    # Sealing counts calls, and the counts are about to be deleted.
    seal_chain(tenant.pk)
    chain = open_chain(tenant)
    with transaction.atomic():
        stored = Tenant.objects.select_for_update().filter(pk=tenant.pk).first()
        if stored is None:
            return chain
        exported_at = final_export_time(stored)
        _refuse_if_not_ready(stored, is_exported=bool(exported_at) or skip_export)
        before = snapshot(stored, ("slug", *EDITABLE))
        after = {"chain": chain.pk, "exported_at": exported_at, "deleted": _delete_rows(stored)}
        # In the staff chain too, which is where one looks for a tenant that is no longer listed.
        for owner in (stored, None):
            record_change(
                by, "tenant.delete", tenant=owner, record_id=stored.pk, before=before, after=after
            )
    return seal_chain(tenant.pk) or chain


def _refuse_if_not_ready(tenant: Tenant, *, is_exported: bool) -> None:
    if tenant.status != Tenant.Status.SUSPENDED:
        raise ValidationError(_("Suspend the tenant first."))
    if not is_exported:
        raise ValidationError(
            _("Its data has not been exported since it was suspended. Export it, or skip that.")
        )
    sending = IdempotencyKey.objects.filter(
        tenant=tenant, status=IdempotencyKey.Status.RUNNING, lease_until__gt=timezone.now()
    )
    if Job.objects.filter(tenant=tenant, status=Job.Status.RUNNING).exists() or sending.exists():
        raise ValidationError(_("A job or a write is still running. Wait for it, or cancel it."))


def _delete_rows(tenant: Tenant) -> dict[str, int]:
    deleted: Counter[str] = Counter()
    try:
        for rows in in_order_of_deletion(tenant):
            ids = ahead = rows.order_by("pk").values_list("pk", flat=True)
            while batch := list(ahead[:BATCH_SIZE]):
                deleted.update(rows.model._base_manager.filter(pk__in=batch).delete()[1])
                ahead = ids.filter(pk__gt=batch[-1])
        connection.check_constraints()
    except (ProtectedError, RestrictedError) as error:
        labels = sorted({row._meta.label for row in error.args[1]})
        raise _still_referred_to(", ".join(labels)) from error
    except IntegrityError as error:
        raise _still_referred_to(error.__cause__.diag.table_name) from error  # type: ignore[union-attr]
    for counts in (HourlyCalls, DailyToolCalls, FailureRun):
        counts.objects.filter(tenant_id=tenant.pk).delete()
    return {label.lower(): count for label, count in sorted(deleted.items())}


def _still_referred_to(tables: str) -> ValidationError:
    message = _("Nothing was deleted: rows in %(tables)s still refer to this tenant's data.")
    return ValidationError(message, params={"tables": tables})
