"""Call tools as a tenant would: through the whole pipeline, with only HTTP left out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models.functions import Now

from relayport_events.models import Event
from relayport_tenants.audit.changes import Staff
from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.credentials.tokens import issue_token
from relayport_tenants.models import MAX_RATE_PER_MINUTE, Tenant
from relayport_tenants.tenants import create_tenant
from relayport_tools.authoring.calls import Actor, CallRequest
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import claim_next
from relayport_tools.jobs.working import work_on
from relayport_tools.pipeline import call_tool

TRANSPORT = "test"
_TESTER = Staff("test", "system")


class Emitted(NamedTuple):
    type: str
    data: dict[str, Any]


@dataclass(frozen=True)
class Caller:
    """One tenant's connector. `token` also works over HTTP, with Django's test client."""

    tenant: Tenant
    token: str

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        actor: Actor | str | None = None,
        key: str | None = None,
        approval_id: str | None = None,
    ) -> dict[str, Any]:
        """The result as a client would read it. An error is raised, such as `NotFound`."""
        person = Actor(actor) if isinstance(actor, str) else actor
        request = CallRequest(
            self.tenant.slug,
            self.token,
            TRANSPORT,
            tool,
            decode(encode(arguments, self.tenant.zone)),
            person and person._asdict(),
            approval_id,
            key,
        )
        reply = call_tool(request)
        if reply.error:
            if reply.error.advice:
                reply.error.add_note(str(reply.error.advice))
            raise reply.error
        return decode(reply.body)

    @property
    def events(self) -> list[Emitted]:
        """What has been stored for delivery so far, oldest first."""
        stored = Event.objects.filter(tenant=self.tenant).order_by("pk")
        return [Emitted(event.type, decode(event.data_json)) for event in stored]


class Kit:
    def tenant(
        self,
        slug: str = "acme",
        *,
        external_id: object = "",
        tools: Collection[str] | None = None,
        scopes: Collection[str] = ("read", "write"),
        **fields: Any,
    ) -> Caller:
        """A new tenant with `tools` on, by default all. `fields` are those of `Tenant`."""
        fields = {"name": slug, "external_id": str(external_id), **fields}
        tenant = create_tenant(_TESTER, slug=slug, **fields)
        names = registry.python_tools() if tools is None else tools
        switch_tools(_TESTER, [tenant], names, enabled=True)
        terms = {"scopes": list(scopes), "rate_limit_per_minute": MAX_RATE_PER_MINUTE}
        return Caller(tenant, issue_token(_TESTER, tenant, name="test", **terms).secret)

    def run_jobs(self) -> None:
        """Run every queued job to its end, here and now. Retries do not wait."""
        tried = set()
        while Job.objects.filter(status=Job.Status.QUEUED).update(next_attempt_at=Now()):
            job = claim_next()
            if job is None:
                return
            work_on(job)
            # The same attempt twice is a job that has been put back, to wait for something else.
            if (job.pk, job.attempt) in tried:
                return
            tried.add((job.pk, job.attempt))
