"""One attempt at a job."""

import time
from datetime import timedelta

import orjson
from django.db import DatabaseError, connection, transaction
from django.utils import translation
from django.utils.translation import gettext as _

from relayport_tenants import tracing
from relayport_tenants.database import is_connection_error, on_live_connection
from relayport_tenants.errors import (
    Conflict,
    NotCarriedOut,
    RateLimited,
    ToolError,
)
from relayport_tenants.scope import tenant_scope
from relayport_tenants.secrets import decrypt
from relayport_tools.calls import Call, DeadlinePassed, Reply
from relayport_tools.definitions import Runs, Tool
from relayport_tools.jobs.ending import Superseded, call_of, fail, succeed
from relayport_tools.jobs.heartbeat import Heartbeat, Stopped
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import try_again
from relayport_tools.pipeline.deadline import DeadlineKeeper
from relayport_tools.pipeline.external import OutcomeUnknown, run_externally
from relayport_tools.pipeline.failures import as_tool_error
from relayport_tools.pipeline.permissions import ask_the_host, reauthorise
from relayport_tools.pipeline.running import run_tool

LONGEST_RETRY_WAIT_SECONDS = 600


def work_on(job: Job) -> None:
    call = call_of(job)
    with translation.override(job.tenant.django_language):
        try:
            with tracing.span("job", job.call_id) as span:
                if span:
                    span.describe(f"job {job.tool}", tenant=job.tenant.slug, attempt=job.attempt)
                _attempt(job, call)
        except Superseded:
            pass
        except Stopped:
            # Unless its time is up, the job has moved on without us and this changes nothing.
            error = OutcomeUnknown() if job.is_external_write else DeadlinePassed()
            on_live_connection(lambda: fail(job, error))
        except Exception as fault:
            _after_fault(job, call, fault)


def _attempt(job: Job, call: Call) -> None:
    tool = reauthorise(call, job.tool)
    if tool.job is None or not job.arguments:
        raise Conflict(_("This job can no longer be run as it was asked for."))
    work = tool.job.tool
    call.deadline = time.monotonic() + tool.job.seconds
    arguments = work.validate(orjson.loads(decrypt(job.arguments)))
    ask_the_host(call, work, arguments)

    with Heartbeat(job, call) as heartbeat:

        def run() -> Reply:
            with heartbeat.stoppable():
                return run_tool(work, call, arguments)

        if work.runs is Runs.EXTERNALLY:
            reply = run_externally(work, call, run)
            if reply.error:
                raise reply.error
            _record_external_success(job, work, call, reply)
            return

        with transaction.atomic():
            heartbeat.watch_transaction()
            with (
                tenant_scope(call.tenant, read_only=not work.is_write),
                connection.execute_wrapper(DeadlineKeeper(call)),
            ):
                reply = run()
                if work.is_write:
                    connection.check_constraints()
            succeed(job, work, call, reply)


def _record_external_success(job: Job, work: Tool, call: Call, reply: Reply) -> None:
    try:
        on_live_connection(lambda: succeed(job, work, call, reply))
    except DatabaseError as error:
        # It was carried out, so it must not be mistaken for a passing fault and run again.
        raise OutcomeUnknown() if work.is_write else error from error


def _after_fault(job: Job, call: Call, fault: Exception) -> None:
    error = as_tool_error(fault, call.id, call.deadline)
    may_pass = isinstance(error, RateLimited | NotCarriedOut) or is_connection_error(fault)

    def settle() -> None:
        if not (may_pass and call.seconds_left > 0 and try_again(job, _pause(job, error))):
            fail(job, error)

    on_live_connection(settle)


def _pause(job: Job, error: ToolError) -> timedelta:
    asked = error.retry_after if isinstance(error, RateLimited) else 0
    return timedelta(seconds=min(max(asked, 2 ** (job.attempt - 1)), LONGEST_RETRY_WAIT_SECONDS))
