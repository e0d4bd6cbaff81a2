"""Nobody sends an approved write again, so a stall must not be the end of it."""

from itertools import count

import pytest

from relayport.testing.kit import Kit
from relayport_tools.approvals.deciding import approve
from relayport_tools.authoring.calls import Call, CallTimedOut
from relayport_tools.jobs.models import Approval
from relayport_tools.jobs.queue import MAX_ATTEMPTS
from tests.fixtures.members import as_member, make_member

ADJUST = {"sku": "TEST-1", "delta": 3, "reason": "Recount"}


@pytest.mark.parametrize(
    ("tool", "arguments", "stalls", "status", "moved"),
    [
        ("inventory.adjust", ADJUST, 1, "succeeded", 3),
        ("inventory.adjust", ADJUST, 99, "failed", 0),
        # A job has a long limit of its own, so running out of it is no passing stall.
        ("probes.slow_change", {}, 1, "failed", 0),
    ],
)
def test_an_approved_call_that_runs_out_of_time_is_tried_again(
    acme, monkeypatch, tool, arguments, stalls, status, moved
):
    before = acme.on_hand()
    as_member(acme, make_member(acme)).call(tool, arguments)
    approve(Approval.objects.get(), make_member(acme, "u_bo", "approver"))

    checks = count(1)

    def check_deadline(call):
        if call.job_id and next(checks) <= stalls:
            raise CallTimedOut

    monkeypatch.setattr(Call, "check_deadline", check_deadline)
    Kit().run_jobs()

    job = Approval.objects.get().job
    assert (job.status, acme.on_hand()) == (status, before + moved)
    assert job.attempt <= MAX_ATTEMPTS.value
