"""External writes whose outcome we do not know, and the people who settle them."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, change_entry
from relayport_tenants.base.encoding import encode
from relayport_tools.jobs.ending import settle_as_done, settle_as_not_done
from relayport_tools.jobs.models import Job
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.keys import keep


@transaction.atomic
def settle_write(
    by: Staff, key: IdempotencyKey, *, carried_out: bool, record_id: str = "", note: str = ""
) -> None:
    """If it was carried out, replays answer with success; if not, the key may be used again."""
    unsettled = IdempotencyKey.objects.unknown().filter(pk=key.pk, call_id=key.call_id)
    if not unsettled.select_for_update():
        raise ValidationError(_("This write has already been settled."))
    with translation.override(key.tenant.django_language):
        job = Job.objects.filter(tenant=key.tenant, call_id=key.call_id).first()
        if carried_out:
            message = note or _("Carried out, as confirmed by an administrator.")
            result = {"ok": True, "id": record_id, "message": message, "truncated": True}
            answer = settle_as_done(job, result) if job else result
            keep(unsettled, result_json=encode(answer).decode())
        else:
            unsettled.delete()
            if job:
                settle_as_not_done(job)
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
