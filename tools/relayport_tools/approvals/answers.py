"""What the caller of a held write is told, at first and when it asks again."""

from django.urls import reverse
from django.utils.translation import gettext as _

from relayport_tenants.base.encoding import encode
from relayport_tenants.base.public_url import absolute_url
from relayport_tools.authoring.schemas import Schema
from relayport_tools.jobs.models import Approval, Job

HELD_SCHEMA: Schema = {
    "description": "The write needs a person's approval. While it is pending, nothing has changed.",
    "type": "object",
    "properties": {
        "ok": {"type": "boolean"},
        "id": {"type": "string"},
        "message": {"type": "string"},
        "job_id": {"type": "string"},
        "approval": {
            "type": "object",
            "properties": {name: {"type": "string"} for name in ("id", "status", "url")},
            "required": ["id", "status", "url"],
        },
    },
    "required": ["ok", "id", "message", "job_id", "approval"],
}


def url_of(approval: Approval) -> str:
    route = {"slug": approval.tenant.slug, "approval_id": approval.public_id}
    return absolute_url(reverse("relayport-portal:approval", kwargs=route))


def answer_for(approval: Approval) -> bytes:
    job, url = approval.job, url_of(approval)
    return encode(
        {
            "ok": job.status == Job.Status.SUCCEEDED,
            "id": job.job_id,
            "message": _message(approval) % {"url": url, "id": job.job_id},
            "job_id": job.job_id,
            "approval": {"id": approval.public_id, "status": str(approval.status), "url": url},
        }
    )


def _message(approval: Approval) -> str:
    if approval.status == Approval.Status.PENDING:
        return _(
            "Nothing has changed yet. This write waits for approval, so do not send it again. "
            "Ask jobs.get about job %(id)s for the outcome. A person approves it here: %(url)s"
        )
    if approval.job.status == Job.Status.CANCELLED:
        return _("Job %(id)s is cancelled, and changed nothing.")
    if approval.job.status == Job.Status.SUCCEEDED:
        return _("This write was approved and carried out. Job %(id)s has its result.")
    return _("This write has been decided. Ask jobs.get about job %(id)s for the outcome.")
