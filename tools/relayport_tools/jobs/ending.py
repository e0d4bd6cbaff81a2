"""How a job ends: its status, result, key, audit entry and events are stored together, once."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_events.outbox import emit, new_event
from relayport_events.types import declare
from relayport_tenants.audit.changes import SYSTEM, Staff, record_change
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.encoding import UNSTORABLE, encode
from relayport_tenants.base.errors import Conflict, NotCarriedOut, ToolError
from relayport_tools.authoring.calls import Actor, Call, Grant, Reply
from relayport_tools.contract import MAX_RESULT_BYTES
from relayport_tools.jobs.decisions import record_decision
from relayport_tools.jobs.models import Approval, Job
from relayport_tools.jobs.pages import store_pages
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline import keys
from relayport_tools.pipeline.audit_entries import call_entry, entry_for
from relayport_tools.pipeline.failures import failure
from relayport_tools.pipeline.running import summary
from relayport_tools.pipeline.sensitive import for_storage, secrets_of
from relayport_tools.pipeline.state import CallState, key_for_call
from relayport_tools.pipeline.transaction import store, store_after_effect
from relayport_tools.pipeline.verdict import OutcomeUnknown, Verdict, verdict_of

SUCCEEDED_EVENT, FAILED_EVENT = "jobs.succeeded", "jobs.failed"
declare(SUCCEEDED_EVENT, FAILED_EVENT)


class Superseded(ToolError):
    """The job was cancelled, timed out or taken over, so this attempt's work must not count."""


def grant_of(job: Job) -> Grant:
    return Grant(job.token_name, [job.access], job.token_id)


@transaction.atomic
def succeed(job: Job, state: CallState, reply: Reply) -> None:
    """Call this last in the work's own transaction. Raises `Superseded` to roll that back."""
    store_pages(job, state.known_tool, state.envelope.arguments, reply.body)
    if not _end(job, Job.Status.SUCCEEDED, progress=100):
        raise Superseded(job.job_id)
    _key_of(job).update(created_at=Now())
    if len(reply.body) > MAX_RESULT_BYTES:
        reply = summary(reply.result or {}, state.call)
    succeeded = new_event(SUCCEEDED_EVENT, _event_data(job, Job.Status.SUCCEEDED))
    record = store_after_effect if job.is_external_write else store
    record(_entry(job, reply, state), [*state.close(reply), succeeded])


@transaction.atomic
def fail(job: Job, error: ToolError, state: CallState | None = None) -> None:
    """End the job as failed. Its key is kept, held or freed as a direct call's would be."""
    tool, arguments = (state.tool, state.envelope.arguments) if state else (None, {})
    message, reply = UNSTORABLE.sub("", error.message), failure(error)
    stored = for_storage(message, tool, arguments)
    if not _end(job, Job.Status.FAILED, error_code=error.code, error_message=stored):
        return
    if state:
        state.close(reply)
    entry = _entry(job, reply, state)
    data = _failure_data(job, error.code, secrets_of(tool, arguments).hide(message))
    store(entry, [new_event(FAILED_EVENT, data)])
    verdict = _verdict(job, error, has_run=bool(state and state.has_run))
    if verdict is Verdict.UNKNOWN:
        _hold(job, entry)
    elif verdict is Verdict.REFUSED:
        answer = for_storage(reply.body.decode(), tool, arguments)
        keys.keep(_key_of(job), result_json=answer, error_code=error.code)
    else:
        _key_of(job).delete()


def _verdict(job: Job, error: ToolError, *, has_run: bool) -> Verdict:
    """The sweeper fails a job whose worker has died with `OutcomeUnknown`, and with no state."""
    if not has_run and not isinstance(error, OutcomeUnknown):
        return Verdict.NOT_CARRIED_OUT
    verdict = verdict_of(error)
    if verdict is Verdict.UNKNOWN and not job.is_external_write:
        return Verdict.NOT_CARRIED_OUT  # Its transaction has been rolled back.
    return verdict


def _hold(job: Job, entry: dict[str, Any]) -> None:
    _key_of(job).update(may_resend=False)
    if not keys.hold(_key_of(job), entry):
        IdempotencyKey.objects.create(
            tenant=job.tenant,
            key=job.job_id,
            tool=job.tool,
            call_id=job.call_id,
            status=IdempotencyKey.Status.UNKNOWN,
            pending_entry=entry,
        )


def settle_as_done(job: Job, result: dict[str, Any]) -> dict[str, Any]:
    """A person found that its outside write was carried out. Returns the answer for its key."""
    result = result | {"id": result["id"] or job.job_id}
    job.this_attempt().update(
        status=Job.Status.SUCCEEDED,
        progress=100,
        error_code="",
        error_message="",
        finished_at=Now(),
    )
    store_pages(job, None, {}, encode(result))
    _emit(job, SUCCEEDED_EVENT, _event_data(job, Job.Status.SUCCEEDED))
    return result | {"job_id": job.job_id, "status": Job.Status.SUCCEEDED.value}


def settle_as_not_done(job: Job) -> None:
    error = NotCarriedOut(_("Not carried out, as confirmed by an administrator."))
    job.this_attempt().update(error_code=error.code, error_message=error.message, finished_at=Now())
    _emit(job, FAILED_EVENT, _failure_data(job, error.code, error.message))


@transaction.atomic
def cancel(job: Job, by: Staff = SYSTEM, reason: ToolError | None = None) -> None:
    """Holds at once: a running attempt can no longer commit, and its worker soon notices.

    A request that is still waiting is withdrawn. `reason` is shown as the job's error.
    """
    job.refresh_from_db(from_queryset=Job.objects.select_for_update(no_key=True))
    if job.status not in Job.OPEN:
        raise Conflict(_("Job %(id)s has already ended.") % {"id": job.job_id})
    if not job.can_be_cancelled:
        raise Conflict(
            _("Job %(id)s is changing another system and cannot be stopped.") % {"id": job.job_id}
        )
    if job.status == Job.Status.WAITING:
        record_decision(by, job, Approval.Status.WITHDRAWN)
    error = {}
    if reason:
        error = {"error_code": reason.code, "error_message": for_storage(reason.message, None, {})}
    _end(job, Job.Status.CANCELLED, **error)
    job.status = Job.Status.CANCELLED.value
    # The key is kept. Otherwise a late retry would restart the job that a person has cancelled.
    refusal = Conflict(_("Job %(id)s is cancelled, and changed nothing.") % {"id": job.job_id})
    if not job.held_request:  # Its key goes on telling what became of the request.
        keys.keep(_key_of(job), result_json=failure(refusal).body.decode(), error_code=refusal.code)
    store(_entry(job, Reply(b"")) | {"outcome": Job.Status.CANCELLED.value})


@transaction.atomic
def cancel_job(by: Staff, job: Job) -> None:
    before = {"status": job.status}
    try:
        cancel(job, by)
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


def _key_of(job: Job) -> QuerySet[IdempotencyKey]:
    """The row that the call which started the job has stored, if it had a key or an approval."""
    key = job.idempotency_key or key_for_call(job.call_id)
    return IdempotencyKey.objects.filter(tenant=job.tenant, key=key, call_id=job.call_id)


def _event_data(job: Job, status: Job.Status, **details: Any) -> dict[str, Any]:
    return {"job_id": job.job_id, "tool": job.tool, "status": status.value, **details}


def _failure_data(job: Job, code: str, message: str) -> dict[str, Any]:
    return _event_data(job, Job.Status.FAILED, error={"code": code, "message": message})


def _emit(job: Job, type: str, data: dict[str, Any]) -> None:
    emit(job.tenant, type, data, call_id=job.call_id, approval_id=job.approval_id)


def _entry(job: Job, reply: Reply, state: CallState | None = None) -> dict[str, Any]:
    if state:
        entry = call_entry(state, reply)
    else:
        actor = Actor(**job.actor) if job.actor else None
        call = Call(job.tenant, actor, job.approval_id, id=job.call_id, grant=grant_of(job))
        entry = entry_for(call, None, {}, reply)
    duration = timezone.now() - (job.started_at or timezone.now())
    return entry | {
        "kind": AuditEntry.Kind.JOB.value,
        "tool": job.tool,
        "access": job.access,
        "transport": "job",
        "idempotency_key": job.idempotency_key,
        "record_id": entry["record_id"] or job.job_id,
        "duration_ms": max(0, round(duration.total_seconds() * 1000)),
    }
