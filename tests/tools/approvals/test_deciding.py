"""An approved write runs once, with the rights that its asker has by then."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.core.exceptions import ValidationError
from django.db.models import F
from django.db.models.functions import Now

from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.outcomes import CARRIED_OUT
from relayport_tenants.base.encoding import decode
from relayport_tenants.credentials.tokens import revoke_token, rotate_token
from relayport_tenants.models import Member, Token
from relayport_tools.approvals import deciding
from relayport_tools.approvals.deciding import approve, may_decide, reject
from relayport_tools.approvals.reading import arguments_of, outcome_of
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.jobs.erasure import erase_jobs
from relayport_tools.jobs.models import Approval, Job
from relayport_tools.jobs.queue import fail_expired_waiting, stuck_jobs
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.restoring import hold_unfinished_writes
from relayport_tools.recovery.unknown_writes import settle_write
from relayport_tools.sweeps import tend_waiting_requests
from tests.fixtures.calls import TESTER, in_thread
from tests.fixtures.members import as_member, make_member
from tests.tools.approvals.steps import approve_and_run, job_of, request_of, run_jobs
from tests.tools.sources.shop import connect, data, import_shop


@pytest.mark.parametrize("tool", ["probes.change", "probes.slow_change"])
def test_an_approved_write_runs_once_under_its_approval(acme, globex, anns, bob, tool):
    held = anns.call(tool)
    approve_and_run(held, bob)
    with pytest.raises(ValidationError, match="already"):
        approve_and_run(held, bob)

    assert job_of(anns, held)["result"]["ok"]
    assert (acme.on_hand(), globex.on_hand()) == (1001, 1000)
    story = AuditEntry.objects.filter(approval_id=held["approval"]["id"]).order_by("pk")
    assert list(story.values_list("tool", "actor_id", "outcome")) == [
        (tool, "u_ann", "held"),
        ("approval.approve", "u_bob", "ok"),
        (tool, "u_ann", "ok"),
    ]
    assert AuditEntry.objects.filter(CARRIED_OUT).count() == 1
    assert (
        acme.call("probes.dangle", approval=held["approval"]["id"]).code == "idempotency_conflict"
    )


def test_a_sources_write_is_sent_once_and_only_when_approved(acme, anns, bob, receiver, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    connect(acme, import_shop().source, receiver.url)
    receiver.default = data({"id": "w1", "name": "Cog"}, 201)
    held = anns.call("widgets.create", {"name": "Cog"})
    assert not receiver.requests
    approve_and_run(held, bob)
    assert (job_of(anns, held)["result"]["id"], len(receiver.requests)) == ("w1", 1)


def test_an_unknown_outside_write_waits_to_be_settled(anns, bob, tmp_path):
    mark = tmp_path / "mark"
    ask = partial(anns.call, "probes.send", {"mark": str(mark), "fail": "upstream_error"}, key="k")
    held = ask()
    assert (approve_and_run(held, bob).status, ask().code) == ("failed", "conflict")
    settle_write(TESTER, IdempotencyKey.objects.unknown().get(), carried_out=True)
    assert (job_of(anns, held)["status"], len(mark.read_text().split())) == ("succeeded", 1)


def test_after_a_restore_a_waiting_outside_write_cannot_be_approved(anns, bob, tmp_path):
    held = anns.call("probes.send", {"mark": str(tmp_path / "mark")})
    assert (hold_unfinished_writes(), may_decide(request_of(held), bob)) == (1, False)


@pytest.mark.django_db(transaction=True)
def test_of_approvers_at_once_one_decides(acme, anns):
    held = anns.call("probes.change")
    approvers = [make_member(acme, f"u_a{number}", "approver") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        tries = [in_thread(pool, partial(approve, request_of(held), one)) for one in approvers]
    assert [type(each.exception()) for each in tries].count(ValidationError) == 3
    run_jobs()
    assert (acme.on_hand(), AuditEntry.objects.filter(tool="approval.approve").count()) == (1001, 1)


def test_only_the_last_approver_may_approve_their_own_request(acme, globex, ann, bob):
    held, owner = as_member(acme, bob).call("probes.change"), make_member(acme, "u_cy", "owner")
    for member in (bob, ann, make_member(globex, "u_di", "owner")):
        with pytest.raises(ValidationError):
            approve(request_of(held), member)
    named = acme.with_token(hold_writes=True).call("probes.change", actor={"id": "u_bob"})
    assert not may_decide(request_of(named), bob)
    Member.objects.filter(pk=owner.pk).update(active=False)
    with pytest.raises(ValidationError):
        approve(request_of(held), owner)
    assert approve_and_run(held, bob).status == "succeeded"
    entry = AuditEntry.objects.get(tool="approval.approve")
    assert decode(entry.arguments_json)["after"]["own_request"] is True


LOSSES = {
    "inactive": lambda ann: Member.objects.filter(pk=ann.pk).update(active=False),
    "role": lambda ann: Member.objects.filter(pk=ann.pk).update(role="guest"),
    "blocked": lambda ann: ann.tenant.blocked_actors.create(actor_id=ann.actor_id),
    "revoked": lambda ann: ann.tokens.update(revoked_at=Now()),
    "scope": lambda ann: ann.tokens.update(scopes=["read"]),
    "switch": lambda ann: switch_tools(TESTER, [ann.tenant], ["probes.change"], enabled=False),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_right_that_was_lost_meanwhile_stops_it(acme, ann, anns, bob, loss):
    switch_tools(TESTER, [acme.tenant], ["probes.change"], allowed_roles=["clerk"])
    held = anns.call("probes.change")
    LOSSES[loss](ann)
    job = approve_and_run(held, bob)
    assert job.error_code in ("forbidden", "unknown_tool") and acme.on_hand() == 1000


def test_a_token_that_awaits_its_refresh_or_was_rotated_still_counts(acme, ann, anns, bob):
    held = anns.call("probes.change")
    ann.tokens.update(expires_at=Now() - timedelta(hours=1))
    assert approve_and_run(held, bob).status == "succeeded"

    holding = acme.with_token(name="holding", hold_writes=True)
    first, second = (holding.call("probes.change", {"padding": n}) for n in (1, 2))
    successor = rotate_token(TESTER, Token.objects.get(name="holding"), timedelta()).token
    assert approve_and_run(first, bob).status == "succeeded"
    revoke_token(TESTER, successor)
    assert approve_and_run(second, bob).error_code == "forbidden"


def test_a_rejection_tells_the_asker_why_until_it_is_erased(anns, bob):
    held = anns.call("probes.enrol", {"login": "a", "password": "sample-secret"})
    with pytest.raises(ValidationError, match="500"):
        reject(request_of(held), bob, "x" * 501)
    reject(request_of(held), bob, "Wrong login.")
    job, request = job_of(anns, held), request_of(held)
    assert job["status"] == "cancelled" and "Wrong login." in job["error"]["message"]
    assert (request.status, request.decided_by) == ("rejected", bob)
    assert arguments_of(request)["login"] == "a" and "secret" not in str(arguments_of(request))
    erase_jobs([request.job.call_id])
    assert (request_of(held).note, outcome_of(request_of(held)).message) == ("", "")


def test_only_the_asker_withdraws_and_leaving_withdraws_all(acme, ann, anns, bob):
    first, second = (anns.call("probes.change", {"padding": n}) for n in (1, 2))
    bobs = as_member(acme, bob).call("probes.change")
    with pytest.raises(ValidationError):
        deciding.withdraw(request_of(first), bob)
    deciding.withdraw(request_of(first), ann)
    deciding.end_requests_of(TESTER, acme.tenant, "u_ann")
    statuses = [request_of(each).status for each in (first, second, bobs)]
    assert statuses == ["withdrawn", "withdrawn", "pending"]


def test_a_request_expires_whether_or_not_the_sweeper_has_come(anns, bob):
    first, second = (anns.call("probes.change", {"padding": n}) for n in (1, 2))
    request = request_of(first)
    assert abs(request.expires_at - request.created_at - timedelta(days=3)) < timedelta(minutes=1)
    Approval.objects.update(expires_at=F("created_at"))
    with pytest.raises(ValidationError, match="expired"):
        approve(request, bob)
    assert anns.call("probes.change", {"padding": 1})["job_id"] != first["job_id"]
    tend_waiting_requests()
    assert (request_of(second).status, job_of(anns, second)["status"]) == ("expired", "cancelled")


def test_the_days_in_the_queue_count_from_the_approval(anns, bob):
    approve(request_of(anns.call("probes.change")), bob)
    Job.objects.update(created_at=F("created_at") - timedelta(days=4))
    fail_expired_waiting()
    assert (Job.objects.get().status, stuck_jobs().count()) == ("queued", 0)
    Approval.objects.update(decided_at=F("decided_at") - timedelta(days=4))
    fail_expired_waiting()
    assert Job.objects.get().status == "failed"
