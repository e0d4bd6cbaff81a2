"""The short form of the fault drill, and proof that its checker can fail."""

from random import Random

import pytest

from benchmarks.drill.checks import CHECKS, breaches
from benchmarks.drill.cluster import Cluster
from benchmarks.drill.evidence import gather
from benchmarks.drill.plan import Planner, Request
from benchmarks.drill.running import add_tenants, send_under_faults, settle

# Shorter leases, so that a dead worker's work is taken up sooner.
IMPATIENT = {
    "RELAYPORT_JOB_LEASE_SECONDS": "5",
    "RELAYPORT_JOB_PROCESSES": "2",
    "RELAYPORT_DELIVERY_TIMEOUT_SECONDS": "5",
}
FAULTS = [
    "kill -9 before a delivery commits",
    "kill -9 before a job commits",
    "kill -9 after a write commits",
    "cut before a write commits",
    "wipe Redis",
    "cut after a job commits",
    "kill -9 Postgres",
    "stop Redis",
    "cut after a write commits",
    "restart Postgres",
]

TRIGGER = """
    CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
    CREATE TRIGGER {name} BEFORE {event} FOR EACH ROW WHEN (NEW.tenant_id = {{id}} AND {when})
    EXECUTE FUNCTION {name}()
"""


def trigger(name, event, when="true", body="RETURN NULL"):
    return TRIGGER.format(name=name, event=event, when=when, body=body)


# Each takes one guarantee from one tenant, and is named for the check that must notice.
BEFORE_THE_RUN = {
    "every_request_is_answered": "UPDATE relayport_tenants_token SET revoked_at = now()"
    " WHERE tenant_id = {id}",
    "a_key_makes_one_change": trigger("forget_keys", "INSERT ON relayport_tools_idempotencykey"),
    "writes_are_audited": trigger(
        "skip_the_log", "INSERT ON relayport_audit_auditentry", "NEW.tool = 'inventory.adjust'"
    ),
    "events_are_delivered": trigger(
        "lose_events", "INSERT ON relayport_events_event", "NEW.type = 'orders.created'"
    ),
    "jobs_are_applied_once": trigger(
        "commit_the_work_but_not_its_end",
        "UPDATE ON relayport_jobs_job",
        "NEW.status = 'succeeded' AND NEW.attempt = 1",
        "DELETE FROM relayport_jobs_resultpage WHERE job_id = NEW.id;"
        " NEW.status = 'queued'; RETURN NEW",
    ),
    "stock_adds_up": trigger(
        "lose_updates",
        "UPDATE ON relayport_erp_product",
        "NEW.on_hand < OLD.on_hand",
        "RETURN OLD",
    ),
    "tenants_see_only_their_own": """
        ALTER POLICY relayport_tenant ON relayport_erp_customer
        USING (current_setting('relayport.tenant_id')::bigint IN (tenant_id, {id}))
    """,
}
AFTER_THE_RUN = {
    "acknowledged_writes_are_stored": "DELETE FROM relayport_erp_customernote"
    " WHERE tenant_id = {id}",
    "the_log_verifies": """
        SET LOCAL session_replication_role = replica;
        UPDATE relayport_audit_auditentry SET duration_ms = duration_ms + 1
        WHERE tenant_id = {id} AND sequence = 10
    """,
}


@pytest.fixture(scope="module")
def cluster():
    with Cluster(IMPATIENT) as running:
        yield running


@pytest.mark.timeout(600)
def test_every_promise_holds_under_faults(cluster):
    chance = Random(1)
    tenants = add_tenants(cluster, range(2), jobs=22)
    plan = Planner(chance, tenants).plan(writes=440, jobs=22)

    retries = send_under_faults(cluster, plan, FAULTS, chance)
    settle(cluster)

    evidence = gather(cluster, tenants, plan)
    assert [breaches(each) for each in evidence] == [{}, {}]
    assert retries["no answer"] and retries["upstream_error"]
    assert "internal_error" not in retries
    assert cluster.sql("SELECT id FROM relayport_jobs_job WHERE attempt > 1")
    assert sum(len(each.stored_events) for each in evidence) > 150


@pytest.fixture(scope="module")
def weakened(cluster):
    """The breaches of each weakened tenant, and under None those of one that was left whole."""
    names = [*BEFORE_THE_RUN, *AFTER_THE_RUN, None]
    tenants = dict(zip(names, add_tenants(cluster, range(10, 20), jobs=1), strict=True))
    plan = []
    for name, tenant in tenants.items():
        if name in BEFORE_THE_RUN:
            cluster.sql(BEFORE_THE_RUN[name].format(id=tenant.id))
        plan += Planner(Random(2), [tenant]).plan(writes=25, jobs=1)
        plan.append(Request(tenant, "customers.search", {"query": "Trading"}))

    send_under_faults(cluster, plan, [], Random(2))
    settle(cluster)
    for name, damage in AFTER_THE_RUN.items():
        cluster.sql(damage.format(id=tenants[name].id))

    evidence = gather(cluster, list(tenants.values()), plan)
    return dict(zip(names, map(breaches, evidence), strict=True))


@pytest.mark.parametrize("check", [check.__name__ for check in CHECKS])
def test_a_check_fails_when_its_guarantee_is_taken_out(weakened, check):
    assert check in weakened[check]
    assert weakened[None] == {}
