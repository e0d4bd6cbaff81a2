"""The built-in `jobs.*` tools. They run as the owner, so each filters by tenant itself."""

from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from relayport_tenants.audit.changes import Staff
from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.base.errors import Forbidden, NotFound
from relayport_tenants.secrets import decrypt
from relayport_tools.authoring.calls import Actor, Call
from relayport_tools.authoring.definitions import Runs, ToolGroup
from relayport_tools.authoring.functions import tool_from_function
from relayport_tools.authoring.page_sizes import characters, page_characters
from relayport_tools.authoring.paging import Cursor, Limit, paginate, read_cursor, sign_cursor
from relayport_tools.authoring.results import Page, WriteResult
from relayport_tools.catalogue import availability
from relayport_tools.catalogue.availability import ToolState
from relayport_tools.contract import DEFAULT_PAGE_SIZE, MAX_JOB_RESULT_BYTES
from relayport_tools.jobs import ending
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.pages import PAGE_BYTES, Place, read_page
from relayport_tools.jobs.requesters import is_asked_with
from relayport_tools.pipeline import permissions
from relayport_tools.pipeline.sensitive import from_storage

Status = Literal["waiting", "queued", "running", "succeeded", "failed", "cancelled"]


class JobSummary(BaseModel):
    job_id: str
    tool: str
    status: Status
    progress: int
    created_at: datetime
    finished_at: datetime | None


class JobDetails(JobSummary):
    progress_message: str
    error: dict[str, str] | None = Field(default=None, exclude_if=lambda error: error is None)
    next_cursor: str | None = None
    result: dict[str, Any] | None = Field(default=None, exclude_if=lambda result: result is None)


class Cancelled(WriteResult):
    status: Status


def get(call: Call, job_id: str, cursor: Cursor = None) -> JobDetails:
    """Get a job's status (waiting for approval, queued, running, succeeded, failed or
    cancelled), its progress in percent, and its result or error. A large result is paged: pass
    next_cursor as cursor."""
    job = _find(call, job_id)
    details = JobDetails.model_validate(job, from_attributes=True)
    if details.error:
        details.error["message"] = from_storage(job.error_message)
    position = read_cursor(cursor, job.job_id) if cursor else 0
    place = Place(*position) if isinstance(position, list) else Place(position)
    details.result, following = read_page(job, place, _room_for_result(call, details))
    details.next_cursor = following and sign_cursor(list(following), job.job_id)
    return details


def _room_for_result(call: Call, details: JobDetails) -> int:
    longest_cursor = sign_cursor(list(Place(MAX_JOB_RESULT_BYTES, PAGE_BYTES)), details.job_id)
    around = details.model_dump() | {"next_cursor": longest_cursor, "result": 0}
    return page_characters(call) - characters(encode(around, call.tenant.zone))


def search(
    call: Call,
    status: Status | None = None,
    tool: str | None = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE_SIZE,
) -> Page[JobSummary]:
    """Search jobs by status or by the tool that started them. Returns job_id, tool, status and
    progress, newest first, 20 per page. Get a result with jobs.get."""
    states = availability.tool_states(call.tenant)
    usable = [name for name, state in states.items() if _may_use(call, state)]
    filters = {name: value for name, value in {"status": status, "tool": tool}.items() if value}
    jobs = _visible(call).filter(tool__in=usable, **filters)
    return paginate(
        jobs.values("id", *JobSummary.model_fields), cursor, limit, JobSummary.model_validate
    )


def cancel(call: Call, job_id: str) -> Cancelled:
    """Cancel a job that is waiting for approval, queued or running. None of a cancelled job's
    changes are kept."""
    assert call.grant is not None
    job, grant = _find(call, job_id), call.grant
    # Cancelling needs no approval, so it must not undo what somebody else has had approved.
    if grant.hold_writes and not grant.member_id and not is_asked_with(job, grant):
        raise Forbidden(_("This token may cancel only its own requests."))
    actor = call.actor or Actor(name=grant.name)
    ending.cancel(job, Staff(actor.name, "api", actor.id or f"token:{grant.token_id}"))
    message = _("Job %(id)s is cancelled, and changed nothing.") % {"id": job_id}
    return Cancelled(id=job_id, message=message, status="cancelled")


def _visible(call: Call) -> QuerySet[Job]:
    jobs = Job.objects.filter(tenant=call.tenant)
    if call.grant and call.grant.member_id:
        assert call.actor is not None
        return jobs.filter(actor__contains={"id": call.actor.id})
    return jobs


def _find(call: Call, job_id: str) -> Job:
    job = _visible(call).filter(job_id=job_id).first()
    if job is None:
        raise NotFound(_("There is no job %(id)s.") % {"id": job_id})
    state = availability.tool_states(call.tenant).get(job.tool)
    if state is None or not _may_use(call, state):
        raise Forbidden(_("This job belongs to a tool that you may not use."))
    if permissions.PERMISSION_HOOK.value:
        arguments = decode(decrypt(job.arguments)) if job.arguments else {}
        permissions.call_permission_hook(call, state.tool, arguments)
    return job


def _may_use(call: Call, state: ToolState) -> bool:
    assert call.grant is not None
    try:
        permissions.require_scope(call.grant, state.tool.access)
        permissions.check_role_and_department(
            state.tool, call.actor, state.allowed_roles, state.allowed_departments
        )
    except Forbidden:
        return False
    return state.enabled


_BUILT_IN: dict[str, Any] = {"runs": Runs.AS_OWNER, "follows_jobs": True}
_TITLES = {
    "get": {"en": "Get a job", "zh-CN": "查看任务", "zh-TW": "查看工作", "id": "Lihat tugas"},
    "search": {"en": "Search jobs", "zh-CN": "搜索任务", "zh-TW": "搜尋工作", "id": "Cari tugas"},
    "cancel": {
        "en": "Cancel a job",
        "zh-CN": "取消任务",
        "zh-TW": "取消工作",
        "id": "Batalkan tugas",
    },
}

jobs = ToolGroup(
    tool_from_function(get, "jobs.get", "read", title=_TITLES["get"], **_BUILT_IN),
    tool_from_function(search, "jobs.search", "read", title=_TITLES["search"], **_BUILT_IN),
    tool_from_function(cancel, "jobs.cancel", "write", title=_TITLES["cancel"], **_BUILT_IN),
)
