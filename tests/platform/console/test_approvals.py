"""Held writes in the management API, in admin and in the log."""

import pytest
from django.urls import reverse

from relayport.console.links import admin_url
from relayport.testing.kit import Kit
from relayport_tenants.audit.models import AuditEntry, HourlyCalls
from relayport_tools.jobs.models import Approval, Job
from tests.fixtures.members import as_member, make_member
from tests.tenants.audit.logbook import seal

run_jobs = Kit().run_jobs
ADJUST = {"sku": "TEST-1", "delta": 3, "reason": "<b>Recount</b>"}


def ask(connector, member, **changes):
    answer = as_member(connector, member).call("inventory.adjust", ADJUST | changes)
    return answer["approval"]["id"]


@pytest.fixture
def ann(acme):
    make_member(acme, "u_bo", "approver")
    return make_member(acme)


def decide(api, approval_id, act="approve", member="u_bo", slug="acme", **body):
    return api.post(f"tenants/{slug}/approvals/{approval_id}/{act}/", {"member": member, **body})


def story(api, approval_id):
    return api.get("tenants/acme/audit/approval/", {"id": approval_id}).json()


def story_page(client, acme, approval_id):
    url = reverse("relayport:approval", args=[acme.tenant.pk])
    return client.get(url, {"id": approval_id}).content.decode()


def logged(api, **filters):
    return api.get("tenants/acme/audit/", {"kind": "call", **filters}).json()["results"]


def test_a_vendor_shows_a_request_and_approves_it_once(api, acme, ann):
    before, approval_id = acme.on_hand(), ask(acme, ann)
    [waiting] = api.get("tenants/acme/approvals/", {"status": "pending"}).json()["results"]
    assert (waiting["id"], waiting["asked_by"]["id"]) == (approval_id, "u_ann")
    assert (waiting["client"], waiting["tool"]) == ("Sample client", "inventory.adjust")
    assert (waiting["arguments"], waiting["decided_by"]) == (ADJUST, None)

    assert decide(api, approval_id, note="Counted too").json()["status"] == "approved"
    run_jobs()
    assert decide(api, approval_id).status_code in (200, 409)
    assert decide(api, approval_id, "reject").status_code == 409
    run_jobs()

    done = api.get(f"tenants/acme/approvals/{approval_id}/").json()
    assert (done["decided_by"], done["note"]) == ("u_bo", "Counted too")
    assert done["outcome"]["status"] == "succeeded"
    assert done["outcome"]["result"]["on_hand"] == acme.on_hand() == before + 3
    assert api.get("tenants/acme/approvals/", {"status": "pending"}).json()["results"] == []
    [relayed] = AuditEntry.objects.filter(tool="approval.relay", approval_id=approval_id)
    assert relayed.transport == "api"


def test_only_an_approver_of_that_tenant_decides(api, acme, globex, ann):
    approval_id = ask(acme, ann)
    make_member(acme, "u_cy")
    make_member(acme, "u_gone", "approver", active=False)
    make_member(globex, "u_di", "owner")
    for act in ("approve", "reject"):
        for member in ("u_ann", "u_cy", "u_gone", "u_di", "", None, "\0", ["u_bo"]):
            assert decide(api, approval_id, act, member).status_code in (400, 403), member
        assert decide(api, approval_id, act, "u_di", "globex").status_code == 404
        assert decide(api, approval_id, act, note="x" * 100_000).status_code == 400
    assert Approval.objects.get().status == "pending"


def test_a_held_call_is_a_write_only_once_it_has_run(api, acme, ann):
    approved, rejected, waiting = (ask(acme, ann, delta=delta) for delta in (1, 2, 3))
    assert ask(acme, ann, delta=1) == approved
    decide(api, approved)
    decide(api, rejected, "reject")
    seal()
    assert [story(api, each)["writes"] for each in (approved, rejected, waiting)] == [0, 0, 0]
    assert logged(api, outcome="ok") == []

    run_jobs()
    seal()
    assert [story(api, each)["writes"] for each in (approved, rejected, waiting)] == [1, 0, 0]
    assert [entry["approval_id"] for entry in logged(api, outcome="ok")] == [approved]
    assert waiting in [entry["approval_id"] for entry in logged(api, outcome="held")]
    for view in ("unapproved", "reused", "failed"):
        assert logged(api, view=view) == []
    assert HourlyCalls.objects.get(tenant_id=acme.tenant.pk).failures == 0


def test_the_story_says_who_decided_even_when_the_job_is_gone(api, as_auditor, acme, ann):
    approval_id = ask(acme, ann)
    assert "Nothing has changed yet" in story_page(as_auditor, acme, approval_id)
    assert story(api, approval_id)["decision"] is None
    decide(api, approval_id, "reject", note="<i>Not today</i>")
    Job.objects.all().delete()

    decision = story(api, approval_id)["decision"]
    assert (decision["status"], decision["actor_id"]) == ("rejected", "u_bo")
    page = story_page(as_auditor, acme, approval_id)
    assert "Ann (sample)" in page and "<strong>Rejected</strong> · Bo (sample)" in page
    assert "&lt;i&gt;Not today" in page and "<i>Not" not in page
    assert "own request" not in page and "Who approved is not sent" not in page


def test_the_story_says_when_the_only_approver_approved_their_own(api, as_auditor, acme):
    approval_id = ask(acme, make_member(acme, "u_bo", "owner"))
    decide(api, approval_id)
    assert story(api, approval_id)["decision"]["own_request"]
    assert "approved their own request" in story_page(as_auditor, acme, approval_id)


def test_admin_shows_waiting_writes_and_cannot_change_them(as_admin, api, acme, ann):
    approval_id = ask(acme, ann)
    approval = Approval.objects.get()
    assert approval_id in as_admin.get(admin_url(Approval, status="pending")).content.decode()
    assert approval_id not in as_admin.get(admin_url(Approval, status="approved")).content.decode()
    page = as_admin.get(admin_url(approval)).content.decode()
    assert "&lt;b&gt;Recount" in page and "Sample client" in page
    assert as_admin.post(admin_url(approval), {"status": "approved"}).status_code == 403

    assert "Nothing has changed yet" in as_admin.get(admin_url(approval.job)).content.decode()
    assert len(api.get("jobs/", {"state": "waiting"}).json()["results"]) == 1
    assert api.get("jobs/", {"state": "stuck"}).json()["results"] == []
