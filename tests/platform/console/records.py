"""Makes the records that the console shows. Each takes a tenant's connector."""

from uuid import uuid4

from relayport_events.endpoints import create_endpoint
from relayport_events.resending import send_test_event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.credentials.clients import create_client
from relayport_tenants.members.blocking import block_actor
from relayport_tools.catalogue.plans import create_plan
from relayport_tools.jobs.models import Approval, Job
from relayport_tools.models import IdempotencyKey
from relayport_tools.sources.connections.changes import create_connection
from tests.fixtures.calls import MANAGER, TESTER
from tests.fixtures.members import as_member, make_member

APPROVER_ID = "u_approver"


def token(connector):
    return connector.tenant.tokens.earliest("pk")


def oauth_client(connector, name="Sample client"):
    return create_client(TESTER, connector.tenant, name=name).client


def block(connector, actor_id="u_7"):
    return block_actor(TESTER, connector.tenant, actor_id=actor_id)


def member(connector, actor_id="u_person"):
    return make_member(connector, actor_id)


def plan(connector=None, name="Basic", tools=("orders.search",)):
    return create_plan(TESTER, name=name, tools=tools)


def job(connector, actor=MANAGER):
    started = connector.call("probes.report", actor=actor, approval="apr_job")
    return Job.objects.get(job_id=started["job_id"])


def approval(connector):
    make_member(connector, APPROVER_ID, "approver")
    asker = as_member(connector, make_member(connector, "u_asker"))
    held = asker.call("probes.send", {"mark": "/dev/null"})
    return Approval.objects.get(public_id=held["approval"]["id"])


def unknown_write(connector, actor=MANAGER, key=None):
    key, arguments = key or str(uuid4()), {"mark": "/dev/null", "fail": "upstream_error"}
    connector.call("probes.send", arguments, key=key, approval=f"apr_{key}", actor=actor)
    return IdempotencyKey.objects.get(tenant=connector.tenant, key=key)


def entry(connector, actor=MANAGER):
    connector.call("orders.search", actor=actor, approval="apr_entry")
    return AuditEntry.objects.filter(tenant=connector.tenant).latest("pk")


def endpoint(connector, url="http://127.0.0.1:9/"):
    return create_endpoint(TESTER, connector.tenant, url=url).endpoint


def delivery(connector):
    return send_test_event(TESTER, endpoint(connector))


def one_of_each(connector, source):
    """A row of every kind that the console lists. Returns, by kind, a text that only it has."""
    tenant, slug = connector.tenant, connector.slug
    actor = {"id": f"clerk-of-{slug}", "name": f"clerk-of-{slug}"}
    hook = endpoint(connector, f"http://127.0.0.1:9/hook-of-{slug}")
    upstream = f"http://127.0.0.1:9/shop-of-{slug}"
    unknown_write(connector, {"id": f"sender-of-{slug}"})
    entry(connector, actor)
    open_chain(tenant)
    return {
        "tenant": slug,
        "token": token(connector).name,
        "client": oauth_client(connector, f"client-of-{slug}").name,
        "block": block(connector, f"leaver-of-{slug}").actor_id,
        "member": member(connector, f"person-of-{slug}").actor_id,
        "entry": actor["id"],
        "job": job(connector).job_id,
        "approval": approval(connector).public_id,
        "unknown write": f"sender-of-{slug}",
        "endpoint": hook.url,
        "event": send_test_event(TESTER, hook).event.public_id,
        "connection": create_connection(TESTER, tenant, source, base_url=upstream).base_url,
    }


def pk_of(make):
    return lambda connector: {"pk": make(connector).pk}
