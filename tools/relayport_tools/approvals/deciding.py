"""Use cases that end a request's wait. Refusals are Django's `ValidationError`.

Each locks the job's row first, so of two decisions at once the second finds the first.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import translation
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import SYSTEM, Staff
from relayport_tenants.base.encoding import UNSTORABLE
from relayport_tenants.base.errors import Forbidden
from relayport_tenants.base.wakeups import wake
from relayport_tenants.members.access import may_act
from relayport_tenants.models import Member, Tenant
from relayport_tools.jobs.decisions import asker_id, record_decision
from relayport_tools.jobs.ending import cancel
from relayport_tools.jobs.models import Approval, Job
from relayport_tools.jobs.tasks import run_next_job

WAIT = timedelta(days=3)
MAX_NOTE_LENGTH = 500
_EXPIRED_AT_ONCE = 100

Status = Approval.Status


def approvers_of(tenant: Tenant) -> Iterator[Member]:
    """Those who may approve at this moment."""
    members = tenant.members.filter(active=True).exclude(access=Member.Access.MEMBER)
    return (member for member in members.order_by("pk") if may_act(member) and member.may_approve)


def may_decide(approval: Approval, member: Member) -> bool:
    return _is_waiting(approval) and not _refusal(approval, member)


@transaction.atomic
def approve(approval: Approval, member: Member, note: str = "") -> None:
    """Queue the write. The worker checks the asker's rights again before it runs."""
    job = _decide(approval, member, Status.APPROVED, note)
    job.this_attempt().update(status=Job.Status.QUEUED, next_attempt_at=Now())
    transaction.on_commit(partial(wake, run_next_job))
    approval.refresh_from_db()


@transaction.atomic
def reject(approval: Approval, member: Member, note: str = "") -> None:
    job = _decide(approval, member, Status.REJECTED, note)
    with translation.override(job.tenant.django_language):
        message = _("An approver rejected this request, so nothing was changed.")
        cancel(job, reason=Forbidden(f"{message} {note}".strip()))
    approval.refresh_from_db()


@transaction.atomic
def withdraw(approval: Approval, member: Member) -> None:
    if not _is_own(approval, member):
        raise ValidationError(_("Only the person who asked can withdraw a request."), "forbidden")
    job = _lock_waiting(approval)
    with translation.override(job.tenant.django_language):
        cancel(job, Staff.for_member(member))
    approval.refresh_from_db()


@transaction.atomic
def end_requests_of(by: Staff, tenant: Tenant, actor_id: str) -> None:
    """Withdraw all that this person is waiting for."""
    jobs = tenant.jobs.filter(status=Job.Status.WAITING, actor__contains={"id": actor_id})
    with translation.override(tenant.django_language):
        for job in jobs.order_by("pk").select_for_update(no_key=True):
            cancel(job, by)


@transaction.atomic
def expire_overdue(requests: QuerySet[Approval] | None = None) -> bool:
    """True when more may be left."""
    requests = Approval.objects.all() if requests is None else requests
    overdue = requests.filter(status=Status.PENDING, expires_at__lte=Now())
    jobs = Job.objects.filter(approval__in=overdue, status=Job.Status.WAITING).order_by("pk")
    batch = jobs.select_for_update(of=["self"], no_key=True)[:_EXPIRED_AT_ONCE]
    for job in batch:
        record_decision(SYSTEM, job, Status.EXPIRED)
        with translation.override(job.tenant.django_language):
            message = _("Nobody decided on this request in time, so nothing was changed.")
            cancel(job, reason=Forbidden(message))
    return len(batch) == _EXPIRED_AT_ONCE


def _decide(approval: Approval, member: Member, status: Approval.Status, note: str) -> Job:
    if len(note) > MAX_NOTE_LENGTH or UNSTORABLE.search(note):
        message = _("A note is text of at most %(limit)d characters.") % {"limit": MAX_NOTE_LENGTH}
        raise ValidationError({"note": message})
    member.refresh_from_db()
    if refusal := _refusal(approval, member):
        raise ValidationError(refusal, "forbidden")
    job = _lock_waiting(approval)
    record_decision(Staff.for_member(member), job, status, member, note)
    return job


def _refusal(approval: Approval, member: Member) -> str:
    if not (member.tenant_id == approval.tenant_id and may_act(member) and member.may_approve):
        return _("This person may not decide on requests.")
    if _is_own(approval, member) and any(one != member for one in approvers_of(approval.tenant)):
        return _("Another approver must decide on your own request.")
    return ""


def _is_own(approval: Approval, member: Member) -> bool:
    """Also when a token asked in this person's name."""
    is_named = approval.tenant_id == member.tenant_id and asker_id(approval.job) == member.actor_id
    return approval.asked_by_id == member.pk or is_named


def _is_waiting(approval: Approval) -> bool:
    stored = Approval.objects.filter(pk=approval.pk)
    return stored.filter(status=Status.PENDING, expires_at__gt=Now()).exists()


def _lock_waiting(approval: Approval) -> Job:
    job = Job.objects.select_for_update(no_key=True).filter(pk=approval.job_id).first()
    if job is None or not _is_waiting(approval):
        message = _("This request has already been decided or withdrawn, or has expired.")
        raise ValidationError(message, "conflict")
    return job
