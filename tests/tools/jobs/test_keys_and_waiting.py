"""A job waits out what is not its fault, and its key says what became of it."""

from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.db.models import F

from relayport.testing.kit import Kit
from relayport_events.models import Event
from relayport_tenants.tenants import update_tenant
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import claim_next, stuck_jobs
from relayport_tools.jobs.sweeps import expire_jobs, wake_due_jobs
from relayport_tools.jobs.working import work_on
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write
from relayport_tools.sweeps import expire_keys
from tests.fixtures.calls import TESTER

run_jobs = Kit().run_jobs
IDENTITIES = pytest.mark.parametrize("identity", [{"key": "k"}, {"approval": "apr_1"}], ids=str)


def job_of(connector, started):
    return connector.call("jobs.get", {"job_id": started["job_id"]}).result


@pytest.fixture(params=["no tool", "no encryption key", "suspended", "suspended once claimed"])
def obstacle(request, acme, settings):
    """Call it to keep the queued job from running; call what that returns to let it run."""

    def put_up():
        if request.param.startswith("suspended"):
            claimed = claim_next() if request.param == "suspended once claimed" else None
            update_tenant(TESTER, acme.tenant, status="suspended")
            if claimed:
                work_on(claimed)
            return lambda: update_tenant(TESTER, acme.tenant, status="active")
        name, value = {
            "no tool": ("RELAYPORT_TOOLSETS", ["relayport_erp.toolsets"]),
            "no encryption key": ("RELAYPORT_ENCRYPTION_KEYS", [Fernet.generate_key().decode()]),
        }[request.param]
        before = getattr(settings, name)
        setattr(settings, name, value)
        return lambda: setattr(settings, name, before)

    return put_up


def test_a_job_waits_and_then_runs(acme, obstacle):
    started = acme.call("probes.slow_change", key="k")
    take_down = obstacle()
    for _ in range(6):
        run_jobs()
    take_down()
    assert (job_of(acme, started)["status"], Job.objects.get().attempt) == ("queued", 0)
    run_jobs()
    assert (job_of(acme, started)["status"], acme.on_hand()) == ("succeeded", 1001)
    assert acme.call("probes.slow_change", key="k").result == started.result


def test_after_three_days_it_fails_as_not_carried_out_and_frees_its_key(acme, obstacle):
    started = acme.call("probes.slow_change", key="k")
    take_down = obstacle()
    run_jobs()
    for hours, status in ((71, "queued"), (2, "failed")):
        Job.objects.update(created_at=F("created_at") - timedelta(hours=hours))
        wake_due_jobs()
        assert Job.objects.get().status == status
    take_down()
    assert "was not carried out" in job_of(acme, started)["error"]["message"]
    assert acme.call("probes.slow_change", key="k")["job_id"] != started["job_id"]


def test_a_job_that_no_worker_can_run_needs_a_person_and_keeps_its_key(acme, settings):
    acme.call("probes.slow_change", key="k")
    settings.RELAYPORT_TOOLSETS = ["relayport_erp.toolsets"]
    Job.objects.update(created_at=F("created_at") - timedelta(hours=1))
    IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(days=4))
    run_jobs()
    expire_keys()
    assert (stuck_jobs().count(), IdempotencyKey.objects.count()) == (1, 1)


@IDENTITIES
def test_a_failed_jobs_key_goes_as_a_direct_calls_would(acme, identity):
    def start(fail):
        answer = acme.call("probes.slow_change", {"fail": fail}, **identity)
        run_jobs()
        return answer

    assert start("internal_error")["job_id"] != start("internal_error")["job_id"]
    assert start("not_found")["status"] == "queued"
    assert (start("not_found").message, Job.objects.count()) == ("Told to fail.", 3)


def test_a_job_that_is_refused_before_it_runs_does_not_use_up_its_key(acme):
    first = acme.call("probes.slow_change", key="k")
    for enabled in (False, True):
        switch_tools(TESTER, [acme.tenant], ["probes.slow_change"], enabled=enabled)
        run_jobs()
    assert acme.call("probes.slow_change", key="k")["job_id"] != first["job_id"]


def test_a_cancelled_jobs_key_says_so(acme):
    started = acme.call("probes.slow_change", key="k")
    acme.call("jobs.cancel", {"job_id": started["job_id"]})
    again = acme.call("probes.slow_change", key="k")
    assert (again.code, "is cancelled" in again.message) == ("conflict", True)


@IDENTITIES
@pytest.mark.parametrize("carried_out", [True, False])
def test_settling_an_outside_write_reaches_its_job_and_its_key(
    acme, tmp_path, identity, carried_out
):
    def send():
        arguments = {"mark": str(tmp_path / "m"), "fail": "upstream_error"}
        return acme.call("probes.send_later", arguments, **identity)

    started = send()
    run_jobs()
    held = send()
    assert (held.code, "may have been carried out" in held.message) == ("conflict", True)
    Job.objects.update(finished_at=F("finished_at") - timedelta(days=30))
    expire_jobs()

    settle_write(
        TESTER, IdempotencyKey.objects.unknown().get(), carried_out=carried_out, record_id="M-1"
    )
    job, again, last_event = job_of(acme, started), send(), Event.objects.latest("id").type
    if carried_out:
        assert (job["status"], job["result"]["id"]) == ("succeeded", "M-1")
        assert (again["id"], again["job_id"]) == ("M-1", started["job_id"])
        assert last_event == "jobs.succeeded"
    else:
        assert job["error"]["message"].startswith("Not carried out")
        assert (again["job_id"] != started["job_id"], last_event) == (True, "jobs.failed")
