"""A request's arguments and outcome for the people who decide on it, with secrets hidden."""

from typing import Any, NamedTuple

from relayport_tools.jobs.models import Approval
from relayport_tools.jobs.staff_copy import staff_copy


class Outcome(NamedTuple):
    # One of `Job.Status`.
    status: str
    # The result's or the error's, if there is one yet.
    message: str
    result: dict[str, Any] | None
    error: dict[str, str] | None


def arguments_of(approval: Approval) -> dict[str, Any] | None:
    """All of them, however long. None if they have been erased, or their tool is gone."""
    arguments: dict[str, Any] | None = staff_copy(approval.job).arguments.value
    return arguments


def outcome_of(approval: Approval) -> Outcome:
    job = approval.job
    result, error = staff_copy(job).result.value, job.error_for_staff
    return Outcome(job.status, str((error or result or {}).get("message", "")), result, error)
