"""Careless tools in real web processes, which pool their connections, and in real workers."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from relayport.server.database.pool import POOL_SIZE
from tests.fixtures.calls import demo_connector
from tests.fixtures.waiting import wait_until
from tests.toolsets.careless import WAYS_TO_FAIL, WAYS_TO_READ

# Most ways start threads. Had each call lost a connection, two pools at full stretch would be dry.
CALLS = 4 * POOL_SIZE.value + 4
THREADED = ["own pool", "thread of a thread", "multiprocessing pool", "to_thread"]


@pytest.fixture(scope="module")
def tenants(deployment):
    """Two connectors by their tenant's id. Their stock is put back afterwards."""
    slugs = [tenant["slug"] for tenant in deployment.demo["tenants"][:2]]
    ids = deployment.sql(
        "SELECT id, slug FROM relayport_tenants_tenant WHERE slug = ANY(%s)", [slugs]
    )
    [before] = deployment.sql("SELECT array_agg(id), array_agg(on_hand) FROM relayport_erp_product")
    yield {id: demo_connector(deployment, slug, "rest") for id, slug in ids}
    deployment.sql(
        "UPDATE relayport_erp_product product SET on_hand = earlier.on_hand"
        " FROM unnest(%s, %s) earlier (id, on_hand) WHERE product.id = earlier.id",
        before,
    )


def run(connector, tool, arguments, **context):
    """The result or the error's code, of a call or of the job that it starts."""
    answer = connector.call(tool, arguments, **context)
    if not tool.endswith("_later"):
        return answer.result or answer.code

    def ended():
        job = connector.call("jobs.get", {"job_id": answer["job_id"]}).result
        return job["status"] not in ("queued", "running") and job

    job = wait_until(ended, 60, 0.2)
    return job.get("result") or job["error"]["code"]


def wrong_sights(tenants, tool, ways):
    def look(case):
        id, way = case
        found = run(tenants[id], tool, {"way": way})
        return way, set(found["owners"]) == {id} or found if isinstance(found, dict) else found

    with ThreadPoolExecutor(4) as pool:
        sights = pool.map(look, [(id, way) for way in ways for id in tenants])
        return {way: found for way, found in sights if found is not True}


@pytest.mark.parametrize("tool", ["careless.look", "careless.look_outside", "careless.look_later"])
def test_however_a_tool_reads_it_sees_its_own_tenant(tenants, tool):
    assert set(wrong_sights(tenants, tool, WAYS_TO_FAIL).values()) <= {"internal_error"}
    assert wrong_sights(tenants, tool, WAYS_TO_READ) == {}


@pytest.mark.parametrize("tool", ["careless.look", "careless.look_outside"])
def test_threads_give_their_connections_back(deployment, tenants, tool):
    assert wrong_sights(tenants, tool, THREADED * (CALLS // len(tenants) // len(THREADED))) == {}
    [(sessions,)] = deployment.sql(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    )
    assert sessions < CALLS * 3 // 4


@pytest.mark.parametrize("tool", ["careless.look_in_scratch", "careless.look_in_scratch_outside"])
def test_a_temporary_table_lasts_for_its_call_and_reaches_no_other(tenants, tool):
    for id in [*tenants] * 8:
        assert tenants[id].call(tool, {})["owners"] == [id]


@pytest.mark.parametrize("tool", ["careless.do", "careless.do_outside", "careless.do_later"])
def test_a_careless_write_happens_once_in_its_tenant_with_its_events(deployment, tenants, tool):
    def stock():
        query = "SELECT tenant_id, on_hand FROM relayport_erp_product WHERE sku = 'TEST-1'"
        return {id: n for id, n in deployment.sql(query) if id in tenants}

    (id, connector), (other, _) = tenants.items()
    deployment.sql("UPDATE relayport_erp_product SET on_hand = 10 WHERE sku = 'TEST-1'")
    steps = ["add one and commit", "emit and undo", "emit in atomic", "emit on commit"]
    key = str(uuid4())
    for _ in range(3):
        assert run(connector, tool, {"steps": steps}, key=key)["ok"]
    assert stock() == {id: 11, other: 10}

    def events():
        query = """
            SELECT data_json::json ->> 'n' FROM relayport_events_event
            WHERE type = 'careless.noted' AND call_id IN (
                SELECT call_id FROM relayport_audit_auditentry WHERE idempotency_key = %s
            ) ORDER BY 1
        """
        return [n for (n,) in deployment.sql(query, [key])]

    wait_until(lambda: events() == ["hook", "in atomic"], 30)

    steps = ["empty on commit", "empty in scope on commit", "empty in a pool on commit"]
    assert run(connector, tool, {"steps": steps})["ok"]
    wait_until(lambda: stock()[id] == 0, 30)
    assert stock()[other] == 10
