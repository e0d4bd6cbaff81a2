"""Jobs on real Celery workers that die, pause or are told to stop."""

import os
import signal

import pytest

from tests.fixtures.waiting import wait_until


@pytest.fixture
def held(live, tmp_path):
    """A write job that has made its change and waits, uncommitted, until it is let go."""

    class Held:
        before = live.on_hand()
        gate, mark = tmp_path / "gate", tmp_path / "workers"
        id = live.call("probes.slow_change", {"wait_for": str(gate), "mark": str(mark)})["job_id"]

        def worker(self, attempt):
            def pids():
                return self.mark.read_text().split() if self.mark.exists() else []

            return int(wait_until(lambda: pids()[attempt - 1 :], 60)[0])

    yield Held()
    Held.gate.touch()


def job(connector, job_id):
    return connector.call("jobs.get", {"job_id": job_id})


def ended(connector, job_id):
    def has_ended():
        return job(connector, job_id)["status"] not in ("queued", "running")

    wait_until(has_ended, 60, 0.3)
    return job(connector, job_id)


def events_of(deployment, job_id):
    query = """
        SELECT type FROM relayport_events_event JOIN relayport_jobs_job USING (call_id)
        WHERE job_id = %s ORDER BY 1
    """
    return [row[0] for row in deployment.sql(query, [job_id])]


def test_a_running_job_shows_progress_but_not_its_changes(fragile, live, held):
    wait_until(lambda: job(live, held.id)["progress"] == 50, 60, 0.3)
    assert (job(live, held.id)["status"], live.on_hand()) == ("running", held.before)
    held.gate.touch()
    assert ended(live, held.id)["status"] == "succeeded"
    assert live.on_hand() == held.before + 1
    assert events_of(fragile, held.id) == ["jobs.succeeded", "probes.changed"]


def test_a_job_whose_worker_is_killed_is_taken_up_and_applied_once(live, held):
    os.kill(held.worker(1), signal.SIGKILL)
    held.gate.touch()
    assert ended(live, held.id)["status"] == "succeeded"
    assert live.on_hand() == held.before + 1


def test_a_paused_worker_that_wakes_after_a_takeover_changes_nothing(fragile, live, held):
    paused = held.worker(1)
    os.kill(paused, signal.SIGSTOP)
    try:
        held.gate.touch()
        assert ended(live, held.id)["status"] == "succeeded"
    finally:
        os.kill(paused, signal.SIGCONT)
    assert held.worker(2) != paused
    # By the time a later job is through, the woken worker has had its chance.
    assert ended(live, live.call("probes.slow_change")["job_id"])["status"] == "succeeded"
    assert live.on_hand() == held.before + 2
    assert events_of(fragile, held.id) == ["jobs.succeeded", "probes.changed"]


def test_a_job_that_kills_its_worker_each_time_fails(fragile, live):
    before = live.on_hand()
    job_id = live.call("probes.slow_change", {"fail": "crash"})["job_id"]
    assert "each of 2 attempts" in ended(live, job_id)["error"]["message"]
    assert (live.on_hand(), events_of(fragile, job_id)) == (before, ["jobs.failed"])


def test_cancelling_a_running_job_frees_its_locks_and_changes_nothing(live, held):
    held.worker(1)
    assert live.call("jobs.cancel", {"job_id": held.id}).outcome == "ok"
    assert live.call("probes.change").outcome == "ok"
    assert (job(live, held.id)["status"], live.on_hand()) == ("cancelled", held.before + 1)


@pytest.mark.parametrize("stuck", [{"sleep": 200}, {"sql": "SELECT pg_sleep(200)"}])
def test_a_job_is_stopped_at_its_time_limit(live, stuck):
    failed = ended(live, live.call("probes.report", stuck)["job_id"])
    assert (failed["status"], failed["error"]["code"]) == ("failed", "internal_error")
    assert "took too long" in failed["error"]["message"]


def test_a_job_has_its_own_time_limit_and_not_the_projects(live):
    assert ended(live, live.call("patient.wait")["job_id"]).result.get("result") == {"done": True}
