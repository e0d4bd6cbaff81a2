"""Whether whoever asked for a job still may, when it is about to run."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relayport_tenants.base.errors import Forbidden
from relayport_tenants.members.access import may_act
from relayport_tenants.models import Member, Scope, Token
from relayport_tools.authoring.calls import Actor, Grant
from relayport_tools.jobs.models import Approval, Job


def check_requester(request: Approval) -> Actor | None:
    """Raises `Forbidden`. If a member asked, returns them with their present role."""
    member = request.asked_by
    _require_access(member)
    if not _may_still_write(request):
        raise Forbidden(_("The connection that asked for this may no longer write."))
    return Actor.of(member) if member else None


def check_member(job: Job) -> None:
    """For a job that needed no approval. Raises `Forbidden` if its member has lost access."""
    if job.token_id:
        _require_access(Member.objects.filter(tokens=job.token_id).first())


def _require_access(member: Member | None) -> None:
    if member and not may_act(member):
        raise Forbidden(_("The person who asked for this no longer has access."))


def _may_still_write(request: Approval) -> bool:
    if request.asked_by_id:
        # Its expiry does not count: a client refreshes a member's token only when it needs it.
        tokens = _with_successors(request.job)
        return any(not each.revoked_at and Scope.WRITE in each.scopes for each in tokens)
    if client := request.client:
        return client.is_live and Scope.WRITE in client.scopes
    return any(
        each.is_live and Scope.WRITE in each.scopes for each in _with_successors(request.job)
    )


def is_asked_with(job: Job, grant: Grant) -> bool:
    """Whether the job is a request of this token, of one that it replaced, or of its client."""
    request = job.held_request
    if request and grant.client_id:
        return request.client_id == grant.client_id
    return bool(request) and any(token.pk == grant.token_id for token in _with_successors(job))


def _with_successors(job: Job) -> Iterator[Token]:
    tokens: QuerySet[Token] = Token.objects.filter(tenant=job.tenant_id)
    token = tokens.filter(pk=job.token_id).first() if job.token_id else None
    while token:
        yield token
        token = token.successor
