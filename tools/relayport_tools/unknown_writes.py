"""External writes whose outcome we do not know, and the people who settle them."""

import orjson
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import translation
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, change_entry
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.models import IdempotencyKey

Status = IdempotencyKey.Status


def unknown_writes() -> QuerySet[IdempotencyKey]:
    """Each one's `pending_entry` holds its actor, approval and arguments."""
    return IdempotencyKey.objects.filter(status=Status.UNKNOWN)


@transaction.atomic
def give_up_on(keys: QuerySet[IdempotencyKey]) -> None:
    """Mark running keys whose process has died, and write the audit entries that it could not."""
    abandoned = keys.filter(status=Status.RUNNING, lease_until__lte=Now())
    for key in abandoned.select_for_update(skip_locked=True):
        key.status, key.lease_until = Status.UNKNOWN, None
        key.save(update_fields=["status", "lease_until"])
        AuditEntry.objects.create(**key.pending_entry or {})


@transaction.atomic
def settle_write(
    by: Staff, key: IdempotencyKey, *, carried_out: bool, record_id: str = "", note: str = ""
) -> None:
    """If it was carried out, replays answer with success; if not, the key may be used again."""
    unsettled = unknown_writes().filter(pk=key.pk, call_id=key.call_id)
    if not unsettled.select_for_update():
        raise ValidationError(_("This write has already been settled."))
    if carried_out:
        with translation.override(key.tenant.django_language):
            message = note or _("Carried out, as confirmed by an administrator.")
        result = orjson.dumps({"ok": True, "id": record_id, "message": message, "truncated": True})
        unsettled.update(
            status=Status.DONE, result_json=result.decode(), pending_entry=None, created_at=Now()
        )
    else:
        unsettled.delete()
    entry = change_entry(
        by,
        "write.settle",
        tenant=key.tenant,
        record_id=record_id,
        before={"tool": key.tool, "outcome": "unknown"},
        after={"carried_out": carried_out, "note": note},
    )
    # So that it shows in the story of the call that it settles.
    entry.call_id, entry.idempotency_key = key.call_id, key.key
    entry.approval_id = (key.pending_entry or {}).get("approval_id", "")
    entry.save()
