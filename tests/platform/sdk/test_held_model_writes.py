"""A model tool's write is held like any other."""

from relayport_tenants.models import Tenant
from tests.fixtures.calls import Connector
from tests.fixtures.members import as_member, make_member
from tests.platform.sdk.desk.models import Ticket
from tests.tools.approvals.steps import approve_and_run


def test_a_members_new_record_is_made_once_it_is_approved(desk):
    tenant = Tenant.objects.get(pk=desk.tenant.pk)
    connector = Connector(tenant.slug, "", tenant=tenant)
    anns = as_member(connector, make_member(connector))
    held = anns.call("tickets.create", {"name": "Held", "code": "H-1"})
    made = Ticket.objects.filter(name="Held")
    assert not made.exists()
    job = approve_and_run(held, make_member(connector, "u_bob", "approver"))
    assert (job.status, job.error, made.count()) == ("succeeded", None, 1)
