"""Turn a tool into one that queues a job and answers at once."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import BaseModel, TypeAdapter

from relayport_tenants.base.conf import Setting
from relayport_tenants.base.encoding import encode
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.base.wakeups import wake
from relayport_tenants.secrets import encrypt
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.definitions import JobWork, Runs, Tool
from relayport_tools.authoring.results import WriteResult
from relayport_tools.authoring.schemas import schema_of
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.tasks import run_next_job

DEFAULT_TIME_LIMIT = timedelta(minutes=10)
MAX_QUEUED: Setting[int] = Setting("RELAYPORT_TENANT_JOBS_QUEUED", 1000)
QUEUE_FULL_RETRY_SECONDS = 30


class ReadStarted(BaseModel):
    job_id: str
    status: str
    message: str


class WriteStarted(WriteResult):
    job_id: str
    status: str


def as_job(work: Tool, time_limit: timedelta = DEFAULT_TIME_LIMIT) -> Tool:
    started = WriteStarted if work.is_write else ReadStarted

    def validate(arguments: dict[str, Any]) -> dict[str, Any]:
        work.validate(arguments)
        return arguments  # Stored as sent; the worker validates them again.

    def run(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        job = _queue(call, work, arguments)
        message = _("Job %(id)s is queued. Ask jobs.get for its result.") % {"id": job.job_id}
        answer = {"id": job.job_id, "job_id": job.job_id, "status": job.status, "message": message}
        return started.model_validate(answer).model_dump()

    return replace(
        work,
        description=f"{work.description} Returns a job_id at once; get the result with jobs.get.",
        output_schema=schema_of(TypeAdapter(started), "serialization"),
        validate=validate,
        run=run,
        runs=Runs.AS_OWNER,
        resend_seconds=0,
        job=JobWork(work, time_limit.total_seconds()),
    )


def _queue(call: Call, work: Tool, arguments: dict[str, Any]) -> Job:
    if Job.objects.filter(tenant=call.tenant, status=Job.Status.QUEUED).count() >= MAX_QUEUED.value:
        raise RateLimited(
            _("Too many jobs are waiting. Try again later."), QUEUE_FULL_RETRY_SECONDS
        )
    job = store_job(call, work, arguments, Job.Status.QUEUED)
    transaction.on_commit(lambda: wake(run_next_job))
    return job


def store_job(call: Call, work: Tool, arguments: dict[str, Any], status: Job.Status) -> Job:
    assert call.grant is not None
    return Job.objects.create(
        tenant=call.tenant,
        tool=work.name,
        access=work.access,
        is_external_write=work.is_write and work.runs is Runs.EXTERNALLY,
        arguments=encrypt(encode(arguments).decode()),
        call_id=call.id,
        actor=call.actor and call.actor._asdict(),
        approval_id=call.approval_id or "",
        idempotency_key=call.idempotency_key or "",
        token_id=call.grant.token_id,
        token_name=call.grant.name,
        status=status.value,
    )
