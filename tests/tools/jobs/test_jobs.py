import json
from datetime import timedelta

import pytest
from django.db.models import F, Sum

from relayport_erp.models import Order
from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.members.blocking import block_actor
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.jobs.erasure import erase_jobs
from relayport_tools.jobs.models import Job, ResultPage
from relayport_tools.jobs.queue import claim_next, take_over_abandoned
from relayport_tools.jobs.sweeps import expire_jobs
from relayport_tools.jobs.working import work_on
from relayport_tools.models import IdempotencyKey
from tests.fixtures.calls import MANAGER, TESTER


def refuse_everything(call, tool_name, arguments):
    return tool_name.startswith("jobs.")


def work():
    while job := claim_next():
        work_on(job)


def get(connector, started, **arguments):
    return connector.call("jobs.get", {"job_id": started["job_id"], **arguments})


def finished(connector, tool, arguments=None, **context):
    started = connector.call(tool, arguments, **context)
    work()
    return get(connector, started)


def expire_leases():
    Job.objects.update(lease_until=F("lease_until") - timedelta(hours=1))
    take_over_abandoned()


def test_a_write_job_answers_at_once_and_a_replay_is_the_same_job(connector):
    context = {"key": "k", "approval": "apr_1", "actor": MANAGER}
    started = connector.call("probes.slow_change", **context)
    assert (started["ok"], started["id"], connector.on_hand()) == (True, started["job_id"], 1000)
    assert connector.call("probes.slow_change", **context).result == started.result
    work()

    job = get(connector, started)
    assert (job["status"], job["progress"], job["result"]["asked_by"]) == ("succeeded", 100, "u_42")
    assert connector.on_hand() == 1001
    entry = AuditEntry.objects.get(kind="job")
    assert (entry.outcome, entry.actor, entry.approval_id) == ("ok", MANAGER, "apr_1")
    events = Event.objects.filter(call_id=entry.call_id, approval_id="apr_1").order_by("id")
    assert [event.type for event in events] == ["probes.changed", "jobs.succeeded"]


def test_bad_arguments_are_refused_before_a_job_is_made(connector):
    assert connector.call("reports.sales", {"date_from": "soon"}).code == "invalid_arguments"
    assert not Job.objects.exists()


def test_the_sales_report_adds_up_for_its_own_tenant(acme, globex):
    period = {"date_from": "2000-01-01", "date_to": "2100-01-01"}
    report = finished(acme.with_token(scopes=["read"]), "reports.sales", period)["result"]
    sold = Order.objects.filter(tenant=acme.tenant).exclude(status="cancelled")
    assert report["orders"] == sold.count() == sum(day["orders"] for day in report["items"])
    assert report["total"] == {"amount": sold.aggregate(all=Sum("total"))["all"], "currency": "CNY"}


def test_a_bulk_adjustment_is_all_or_nothing(acme):
    def adjust(second_delta):
        adjustments = [{"sku": "TEST-1", "delta": 5}, {"sku": "HX-220", "delta": second_delta}]
        return finished(acme, "inventory.bulk_adjust", {"adjustments": adjustments, "reason": "x"})

    failed = adjust(-141)
    assert (failed["status"], failed["error"]["code"], acme.on_hand()) == (
        "failed",
        "conflict",
        1000,
    )
    assert [event.type for event in Event.objects.all()] == ["jobs.failed"]
    done = adjust(-40)
    assert (done["result"]["id"], done["result"]["message"]) == (done["job_id"], "2 SKUs adjusted")
    assert (acme.on_hand(), acme.on_hand("HX-220")) == (1005, 100)


def test_a_read_job_cannot_write(acme):
    job = finished(acme, "probes.report", {"sql": "UPDATE relayport_erp_product SET on_hand = 1"})
    assert (job["error"]["code"], acme.on_hand()) == ("internal_error", 1000)


def pages_of(connector, arguments):
    pages = [finished(connector, "probes.report", arguments)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(get(connector, pages[0], cursor=cursor))
    assert len(pages) > 1
    return [page["result"] for page in pages]


def test_a_large_result_is_paged_by_its_longest_list(connector):
    rows = [row["n"] for page in pages_of(connector, {"rows": 30_000}) for row in page["rows"]]
    assert rows == list(range(30_000))


def test_a_large_result_with_no_list_is_paged_as_text(acme):
    text = "".join(page["json_part"] for page in pages_of(acme, {"text": 60_000}))
    assert json.loads(text)["text"] == '界"' * 60_000


def test_jobs_of_other_tenants_do_not_exist(connector, globex):
    theirs = globex.call("probes.slow_change")
    for tool in ("jobs.get", "jobs.cancel"):
        assert connector.call(tool, {"job_id": theirs["job_id"]}).code == "not_found"
    assert connector.call("jobs.search")["items"] == []


def test_a_job_is_hidden_from_those_who_may_not_use_its_tool(connector):
    job = finished(connector, "probes.slow_change")
    assert get(connector.with_token(scopes=["read"]), job).code == "forbidden"
    switch_tools(TESTER, [connector.tenant], ["probes.slow_change"], allowed_roles=["manager"])
    assert get(connector, job).code == "forbidden"
    assert connector.call("jobs.search")["items"] == []
    found = connector.call("jobs.search", {"status": "succeeded"}, actor=MANAGER)["items"]
    assert [each["job_id"] for each in found] == [job["job_id"]]


@pytest.mark.parametrize("has_started", [False, True])
def test_a_cancelled_job_changes_nothing(acme, has_started):
    started = acme.call("probes.slow_change")
    running = claim_next() if has_started else None
    assert acme.call("jobs.cancel", {"job_id": started["job_id"]})["status"] == "cancelled"
    work_on(running) if running else work()
    assert (get(acme, started)["status"], acme.on_hand()) == ("cancelled", 1000)
    assert AuditEntry.objects.get(kind="job").outcome == "cancelled"
    assert acme.call("jobs.cancel", {"job_id": started["job_id"]}).code == "conflict"


@pytest.mark.parametrize("change", ["blocked", "off", "limited", "hook"])
def test_permission_is_checked_again_when_the_job_runs(acme, settings, change):
    acme.call("probes.slow_change", actor=MANAGER)
    tool = [acme.tenant], ["probes.slow_change"]
    {
        "blocked": lambda: block_actor(TESTER, acme.tenant, actor_id=MANAGER["id"]),
        "off": lambda: switch_tools(TESTER, *tool, enabled=False),
        "limited": lambda: switch_tools(TESTER, *tool, allowed_roles=["owner"]),
        "hook": lambda: setattr(
            settings, "RELAYPORT_PERMISSION_HOOK", f"{__name__}.refuse_everything"
        ),
    }[change]()
    work()
    assert Job.objects.get().error_code == ("unknown_tool" if change == "off" else "forbidden")


def test_an_attempt_that_was_taken_over_cannot_commit(acme):
    started = acme.call("probes.slow_change")
    old = claim_next()
    expire_leases()
    new = claim_next()
    work_on(old)
    assert (get(acme, started)["status"], acme.on_hand()) == ("running", 1000)
    work_on(new)
    assert (get(acme, started)["status"], acme.on_hand()) == ("succeeded", 1001)


def test_a_job_fails_once_its_attempts_are_used_up(acme):
    started = acme.call("probes.slow_change")
    attempts = 0
    while claim_next():
        attempts += 1
        expire_leases()
    assert (attempts, get(acme, started)["error"]["code"]) == (5, "internal_error")


def test_a_passing_fault_is_tried_again_later(acme):
    assert finished(acme, "probes.slow_change", {"fail": "rate_limited"})["status"] == "queued"


@pytest.mark.parametrize("worker_dies", [False, True])
def test_an_external_write_of_unknown_outcome_is_not_run_again(acme, tmp_path, worker_dies):
    started = acme.call(
        "probes.send_later", {"mark": str(tmp_path / "m"), "fail": "upstream_error"}
    )
    running = claim_next()
    assert acme.call("jobs.cancel", {"job_id": started["job_id"]}).code == "conflict"
    expire_leases() if worker_dies else work_on(running)
    assert "may have been carried out" in get(acme, started)["error"]["message"]
    assert (claim_next(), IdempotencyKey.objects.unknown().get().key) == (None, started["job_id"])


def test_tenants_take_turns_and_none_takes_every_slot(acme, globex):
    for each in (acme, acme, acme, acme, globex):
        each.call("probes.report")
    claimed = [job and job.tenant.slug for job in (claim_next() for _ in range(4))]
    assert claimed == ["acme", "globex", "acme", None]


def test_a_full_queue_is_a_429_that_frees_the_key(acme, settings):
    settings.RELAYPORT_TENANT_JOBS_QUEUED = 1
    acme.call("probes.slow_change")
    assert acme.call("probes.slow_change", key="k").code == "rate_limited"
    work()
    assert acme.call("probes.slow_change", key="k")["ok"]


def test_results_expire_and_can_be_erased(acme):
    old, erased = (finished(acme, "probes.slow_change", actor=MANAGER) for _ in range(2))
    Job.objects.filter(job_id=old["job_id"]).update(
        finished_at=F("finished_at") - timedelta(days=8)
    )
    expire_jobs()
    erase_jobs([Job.objects.get().call_id])
    assert get(acme, old).code == "not_found"
    assert "result" not in get(acme, erased).result
    assert (Job.objects.get().actor, ResultPage.objects.count()) == (None, 0)
