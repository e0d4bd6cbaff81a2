"""A held write changes nothing, says so, and is asked for once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import jsonschema
import pytest
from django.db.models import F

from relayport.members import update_member
from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.outcomes import CARRIED_OUT
from relayport_tools.approvals.policy import set_needs_approval
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.jobs.models import Approval, Job
from relayport_tools.models import IdempotencyKey
from relayport_tools.sweeps import expire_keys
from tests.fixtures.calls import TESTER, in_thread
from tests.fixtures.members import as_member
from tests.tools.approvals.steps import approve_and_run, job_of, request_of, run_jobs


def test_a_held_write_changes_nothing_and_says_where_to_approve_it(connector, ann):
    anns = as_member(connector, ann)
    held = anns.call("probes.change", approval="apr_made_up")
    run_jobs()

    approval = held["approval"]
    assert list(held.result) == ["ok", "id", "message", "job_id", "approval"]
    assert (held["ok"], approval["status"], connector.on_hand()) == (False, "pending", 1000)
    assert approval["url"].startswith("http") and f"/approvals/{approval['id']}" in approval["url"]
    assert "Nothing has changed yet" in held["message"] and approval["url"] in held["message"]
    assert job_of(anns, held)["status"] == "waiting"
    entry, event = AuditEntry.objects.get(tool="probes.change"), Event.objects.get()
    assert (entry.outcome, entry.actor_id, entry.approval_id) == ("held", "u_ann", approval["id"])
    assert (event.type, event.approval_id) == ("approvals.requested", approval["id"])
    assert not AuditEntry.objects.filter(CARRIED_OUT).exists()


def test_the_answer_fits_the_published_schema_and_the_instructions_explain_it(anns):
    listed = {tool["name"]: tool for tool in anns.rpc("tools/list").json()["result"]["tools"]}
    held = anns.call("probes.enrol", {"login": "a", "password": "sample-secret"})
    assert held.raw["result"]["isError"] is False
    jsonschema.validate(held.result, listed["probes.enrol"]["outputSchema"])
    jsonschema.validate(job_of(anns, held).result, listed["jobs.get"]["outputSchema"])
    assert "nothing has changed yet" in anns.rpc("initialize").json()["result"]["instructions"]


def test_a_write_that_would_be_refused_is_not_held(acme, ann, anns):
    assert anns.call("probes.change", {"sleep": "long"}).code == "invalid_arguments"
    assert as_member(acme, ann, ["read"]).call("probes.change").code == "forbidden"
    assert not Job.objects.exists()


def test_a_token_that_holds_writes_is_held_whatever_it_claims(acme):
    holding = acme.with_token(hold_writes=True, require_approval=True)
    set_needs_approval(TESTER, acme.tenant, "probes.change", needed=False)
    acme.call("probes.change", approval="apr_1")
    held = holding.call("probes.change", approval="apr_1")
    assert (held["approval"]["status"], acme.on_hand()) == ("pending", 1001)
    others = acme.call("probes.slow_change")
    assert holding.call("jobs.cancel", {"job_id": others["job_id"]}).code == "forbidden"
    assert holding.call("jobs.cancel", {"job_id": held["job_id"]})["status"] == "cancelled"


def test_the_asker_follows_and_withdraws_it_with_no_job_tool_on(acme, anns):
    job_tools = [name for name, tool in registry.python_tools().items() if tool.job]
    switch_tools(TESTER, [acme.tenant], job_tools, enabled=False)
    assert "jobs.get" in anns.tool_names() and "jobs.get" not in acme.tool_names()
    held = anns.call("probes.change", key="k")
    assert anns.call("jobs.cancel", {"job_id": held["job_id"]})["ok"]
    assert anns.call("probes.change", key="k")["approval"]["status"] == "withdrawn"
    assert AuditEntry.objects.get(tool="approval.withdraw").actor_id == "u_ann"
    assert anns.call("probes.change")["job_id"] != held["job_id"]


def test_every_key_of_a_request_leads_to_it_and_tells_the_truth(acme, anns, bob):
    first, *again = (anns.call("probes.change", key=key) for key in ("a", "a", "b", None))
    assert [each.result for each in again] == [first.result] * 3
    IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(days=4))
    expire_keys()
    approve_and_run(first, bob)
    for key in "ab":
        late = anns.call("probes.change", key=key)
        assert (late["ok"], late["job_id"]) == (True, first["job_id"])
        assert "Nothing has changed" not in late["message"]
    assert (Approval.objects.count(), acme.on_hand()) == (1, 1001)


@pytest.mark.django_db(transaction=True)
def test_identical_requests_at_once_make_one(anns):
    with ThreadPoolExecutor(4) as pool:
        calls = [in_thread(pool, lambda: anns.call("probes.change")) for _ in range(4)]
    assert {call.result()["job_id"] for call in calls} == {Job.objects.get().job_id}


def test_waiting_requests_are_limited(acme, anns, bob, settings):
    settings.RELAYPORT_CALLER_REQUESTS_WAITING = 1
    settings.RELAYPORT_TENANT_REQUESTS_WAITING = 2
    first = anns.call("probes.change")
    assert anns.call("probes.change", {"padding": 1}).code == "rate_limited"
    assert request_of(anns.call("probes.change")) == request_of(first)
    assert request_of(as_member(acme, bob).call("probes.change")) != request_of(first)
    assert acme.with_token(hold_writes=True).call("probes.change").code == "rate_limited"


def test_a_job_that_needed_no_approval_does_not_outlive_its_members_access(acme, anns):
    set_needs_approval(TESTER, acme.tenant, "probes.slow_change", needed=False)
    assert anns.call("probes.slow_change")["status"] == "queued"
    update_member(TESTER, acme.tenant.members.get(tokens__isnull=False), active=False)
    run_jobs()
    assert (Job.objects.get().error_code, acme.on_hand()) == ("forbidden", 1000)
