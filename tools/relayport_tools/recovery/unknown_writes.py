"""External writes whose outcome we do not know, and the people who settle them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, change_entry
from relayport_tenants.base.encoding import decode, encode
from relayport_tools.authoring.definitions import Tool
from relayport_tools.jobs.ending import settle_as_done, settle_as_not_done
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.staff_copy import staff_copy
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.keys import keep
from relayport_tools.pipeline.state import key_for_call

MAX_NOTE_LENGTH = 500


def request_of(write: IdempotencyKey) -> dict[str, Any]:
    """Who asked for what, as the audit log has it: without sensitive arguments."""
    entry = write.pending_entry or {}
    arguments = decode(entry.get("arguments_json") or "null")
    # The entry of a job whose worker died has none.
    if arguments is None and (job := _job_of(write)):
        arguments = staff_copy(job).arguments.value
    return {
        "actor": decode(entry.get("actor_json") or "null"),
        "arguments": arguments,
        "approval_id": entry.get("approval_id", ""),
        "token_name": entry.get("token_name", ""),
    }


def resend_until(write: IdempotencyKey, tools: Mapping[str, Tool]) -> datetime | None:
    """Until when a retry with the same key is sent again, as `keys.may_resend` decides it."""
    if not write.may_resend or write.key == key_for_call(write.call_id):
        return None
    tool = tools.get(write.tool)
    until = write.created_at + timedelta(seconds=tool.resend_seconds if tool else 0)
    return until if tool and tool.resend_seconds and until > timezone.now() else None


def _job_of(write: IdempotencyKey) -> Job | None:
    return Job.objects.filter(tenant=write.tenant_id, call_id=write.call_id).first()


@transaction.atomic
def settle_write(
    by: Staff, key: IdempotencyKey, *, carried_out: bool, record_id: str = "", note: str = ""
) -> None:
    """If it was carried out, replays answer with success; if not, the key may be used again."""
    unsettled = IdempotencyKey.objects.unknown().filter(pk=key.pk, call_id=key.call_id)
    if not unsettled.select_for_update():
        raise ValidationError(_("This write has already been settled."))
    with translation.override(key.tenant.django_language):
        job = _job_of(key)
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
    # The verdict must outlast an erasure of this entry's details.
    entry.access = "write" if carried_out else ""
    entry.save()
