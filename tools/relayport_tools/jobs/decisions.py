"""The one place where a request stops waiting, and the log is told."""

from django.db.models.functions import Now

from relayport_tenants.audit.changes import Staff, change_entry
from relayport_tenants.models import Member
from relayport_tools.jobs.models import Approval, Job

_ACTIONS = {
    Approval.Status.APPROVED: "approval.approve",
    Approval.Status.REJECTED: "approval.reject",
    Approval.Status.WITHDRAWN: "approval.withdraw",
    Approval.Status.EXPIRED: "approval.expire",
}


def asker_id(job: Job) -> str:
    return str(job.actor["id"]) if job.actor else ""


def record_decision(
    by: Staff, job: Job, status: Approval.Status, member: Member | None = None, note: str = ""
) -> None:
    """Does nothing unless the job's request is pending. The caller has locked the job's row."""
    pending = Approval.objects.filter(job=job, status=Approval.Status.PENDING)
    decided = {"status": status, "decided_by": member, "decided_at": Now(), "note": note}
    if not pending.update(**decided, fingerprint="", mail_due_at=None):
        return
    asker = asker_id(job)
    entry = change_entry(
        by,
        _ACTIONS[status],
        tenant=job.tenant,
        record_id=job.approval_id,
        after={"note": note, "own_request": by.actor_id == asker, "actor_id": asker},
    )
    entry.call_id, entry.approval_id = job.call_id, job.approval_id
    entry.save()
