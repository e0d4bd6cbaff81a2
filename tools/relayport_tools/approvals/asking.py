"""A write that has been authorised and validated becomes a request that waits."""

from functools import partial

from django.db import connection, transaction
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from relayport_events.types import declare
from relayport_tenants.base.conf import Setting
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.base.mail import can_send_mail
from relayport_tenants.base.wakeups import wake
from relayport_tools.approvals.answers import answer_for, url_of
from relayport_tools.approvals.deciding import WAIT, expire_overdue
from relayport_tools.approvals.mailing import mail_approvers
from relayport_tools.authoring.calls import Reply
from relayport_tools.jobs.models import Approval, Job, new_approval_id
from relayport_tools.jobs.starting import store_job
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline import fingerprints, keys
from relayport_tools.pipeline.state import CallState

REQUESTED_EVENT = "approvals.requested"
declare(REQUESTED_EVENT)

MAX_WAITING: Setting[int] = Setting("RELAYPORT_TENANT_REQUESTS_WAITING", 1000)
MAX_WAITING_OF_ONE: Setting[int] = Setting("RELAYPORT_CALLER_REQUESTS_WAITING", 100)
FULL_RETRY_SECONDS = 60


class HeldWrites:
    """Runs as the owner, in the call's transaction."""

    def hold(self, state: CallState) -> Reply:
        _take_turn(state)
        fingerprint = _fingerprint(state)
        same = Approval.objects.filter(tenant=state.call.tenant, fingerprint=fingerprint)
        expire_overdue(same)
        waiting = same.filter(status=Approval.Status.PENDING).select_related("job", "tenant")
        if approval := waiting.first():
            return _join(state, approval)
        _check_limits(state)
        return Reply(answer_for(_store(state, fingerprint)), held=True)

    def answer_again(self, state: CallState, job_id: str) -> Reply | None:
        found = Approval.objects.filter(tenant=state.call.tenant, job__job_id=job_id)
        approval = found.select_related("job", "tenant").first()
        return _repeat(state, approval) if approval else None


def _take_turn(state: CallState) -> None:
    """One request of a tenant at a time, which keeps out twins and keeps the limits exact."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtext('relayport approvals'), hashtext(%s))",
            [state.call.tenant.slug],
        )


def _fingerprint(state: CallState) -> str:
    """Keyed, since the arguments may hold a secret that is short enough to guess from a hash."""
    grant, actor = state.grant, state.call.actor
    if grant.member_id:
        asker = f"member {grant.member_id}"
    else:
        holder = f"client {grant.client_id}" if grant.client_id else f"token {grant.token_id}"
        asker = f"{holder} for {actor.id if actor else ''}"
    write = fingerprints.fingerprint(asker, state.known_tool.name, state.envelope.arguments)
    return salted_hmac("relayport.approvals", write, algorithm="sha256").hexdigest()


def _repeat(state: CallState, approval: Approval) -> Reply:
    state.call.approval_id = approval.public_id
    return Reply(answer_for(approval), replayed=True)


def _join(state: CallState, approval: Approval) -> Reply:
    """A new key for a request that waits. It is kept, or a late retry would ask a second time."""
    reply = _repeat(state, approval)
    if key := keys.record(state, reply):
        job = approval.job
        IdempotencyKey.objects.create(tenant=job.tenant, tool=job.tool, call_id=job.call_id, **key)
    return reply


def _check_limits(state: CallState) -> None:
    grant = state.grant
    waiting = Approval.objects.filter(
        tenant=state.call.tenant, status=Approval.Status.PENDING, expires_at__gt=Now()
    )
    if grant.member_id:
        own = waiting.filter(asked_by=grant.member_id)
    elif grant.client_id:
        own = waiting.filter(client=grant.client_id)
    else:
        own = waiting.filter(job__token_id=grant.token_id)
    if own.count() >= MAX_WAITING_OF_ONE.value or waiting.count() >= MAX_WAITING.value:
        raise RateLimited(
            _("Too many requests are waiting for approval. Have some decided or withdrawn first."),
            FULL_RETRY_SECONDS,
        )


def _store(state: CallState, fingerprint: str) -> Approval:
    call, tool, sends_mail = state.call, state.known_tool, can_send_mail()
    # From here on the call has our approval id, which its key, log entry and event all carry.
    call.approval_id = state.envelope.approval_id = public_id = new_approval_id()
    work = tool.job.tool if tool.job else tool
    approval = Approval.objects.create(
        public_id=public_id,
        tenant=call.tenant,
        job=store_job(call, work, state.envelope.arguments, Job.Status.WAITING),
        asked_by_id=state.grant.member_id,
        client_id=state.grant.client_id,
        fingerprint=fingerprint,
        expires_at=Now() + WAIT,
        mail_due_at=Now() if sends_mail else None,
    )
    call.emit(
        REQUESTED_EVENT,
        {
            "approval_id": public_id,
            "job_id": approval.job.job_id,
            "tool": tool.name,
            "actor_id": call.actor.id if call.actor else "",
            "url": url_of(approval),
        },
    )
    if sends_mail:
        transaction.on_commit(partial(wake, mail_approvers))
    return approval
