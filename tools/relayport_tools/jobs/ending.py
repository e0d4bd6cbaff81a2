"""How a job ends: its status, result, audit entry and events are stored together, once."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_events.outbox import PendingEvent, new_event
from relayport_events.types import declare
from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.errors import Conflict, ToolError
from relayport_tools.calls import Actor, Call, Grant, Reply
from relayport_tools.contract import MAX_RESULT_BYTES
from relayport_tools.definitions import Tool
from relayport_tools.jobs.models import Job, ResultPage
from relayport_tools.jobs.pages import split_result
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.external import OutcomeUnknown
from relayport_tools.pipeline.failures import failure
from relayport_tools.pipeline.running import summary
from relayport_tools.pipeline.state import UNSTORABLE, entry_for
from relayport_tools.pipeline.transaction import store

SUCCEEDED_EVENT, FAILED_EVENT = "jobs.succeeded", "jobs.failed"
declare(SUCCEEDED_EVENT, FAILED_EVENT)


class Superseded(Exception):
    """The job was cancelled, timed out or taken over, so this attempt's work must not count."""


def call_of(job: Job) -> Call:
    """The call that started the job, as its work and its audit entry see it."""
    return Call(
        job.tenant,
        Actor(**job.actor) if job.actor else None,
        job.approval_id or None,
        job.idempotency_key or None,
        id=job.call_id,
        may_emit=job.access == "write",
        grant=Grant(job.token_name, [job.access], job.token_id),
        job_id=job.job_id,
    )


@transaction.atomic
def succeed(job: Job, work: Tool, call: Call, reply: Reply) -> None:
    """Call this last in the work's own transaction. Raises `Superseded` to roll that back."""
    ResultPage.objects.bulk_create(
        (
            ResultPage(job=job, number=number, result_json=page.decode())
            for number, page in enumerate(split_result(reply.body))
        ),
        batch_size=20,
    )
    if not _end(job, Job.Status.SUCCEEDED, progress=100):
        raise Superseded
    if len(reply.body) > MAX_RESULT_BYTES:
        reply = summary(reply.result or {}, call)
    store(_entry(job, reply, work), [*call.events, _event(job, Job.Status.SUCCEEDED)])


@transaction.atomic
def fail(job: Job, error: ToolError) -> None:
    message = UNSTORABLE.sub("", error.message)
    if not _end(job, Job.Status.FAILED, error_code=error.code, error_message=message):
        return
    entry = _entry(job, failure(error))
    store(entry, [_event(job, Job.Status.FAILED, error={"code": error.code, "message": message})])
    if isinstance(error, OutcomeUnknown):
        IdempotencyKey.objects.create(
            tenant=job.tenant,
            key=job.job_id,
            tool=job.tool,
            call_id=job.call_id,
            status=IdempotencyKey.Status.UNKNOWN,
            pending_entry=entry,
        )


@transaction.atomic
def cancel(job: Job) -> None:
    """Holds at once: a running attempt can no longer commit, and its worker soon notices."""
    job.refresh_from_db(from_queryset=Job.objects.select_for_update(no_key=True))
    if job.status not in Job.UNFINISHED:
        raise Conflict(_("Job %(id)s has already ended.") % {"id": job.job_id})
    if job.is_external_write and job.status == Job.Status.RUNNING:
        raise Conflict(
            _("Job %(id)s is changing another system and cannot be stopped.") % {"id": job.job_id}
        )
    _end(job, Job.Status.CANCELLED)
    job.status = Job.Status.CANCELLED.value
    store(_entry(job, Reply(b"")) | {"outcome": Job.Status.CANCELLED.value})


@transaction.atomic
def cancel_job(by: Staff, job: Job) -> None:
    before = {"status": job.status}
    try:
        cancel(job)
    except Conflict as conflict:
        raise ValidationError(conflict.message) from None
    after = {"status": job.status}
    record_change(
        by, "job.cancel", tenant=job.tenant, record_id=job.job_id, before=before, after=after
    )


def _end(job: Job, status: Job.Status, **fields: Any) -> bool:
    """Leaves `job` as it was: if the commit's answer is lost, the attempt must still compare
    with `running`, or it would take the finished row for its own and queue it again."""
    ours = job.this_attempt()
    return bool(ours.update(status=status, finished_at=Now(), lease_until=None, **fields))


def _event(job: Job, status: Job.Status, **details: Any) -> PendingEvent:
    data = {"job_id": job.job_id, "tool": job.tool, "status": status.value, **details}
    return new_event(SUCCEEDED_EVENT if status == Job.Status.SUCCEEDED else FAILED_EVENT, data)


def _entry(job: Job, reply: Reply, work: Tool | None = None) -> dict[str, Any]:
    call = call_of(job)
    assert call.grant is not None
    entry = entry_for(call, call.grant, work, reply)
    duration = timezone.now() - (job.started_at or timezone.now())
    return entry | {
        "kind": AuditEntry.Kind.JOB.value,
        "tool": job.tool,
        "access": job.access,
        "transport": "job",
        "idempotency_key": job.idempotency_key,
        "record_id": entry["record_id"] or job.job_id,
        "duration_ms": max(0, round(duration.total_seconds() * 1000)),
        # The entry of the call that started the job has them.
        "arguments_json": "",
    }
