"""Tenants whose tools are stuck leave room for the others, with the default caps and pool."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import pytest

from relayport_tenants.base.errors import RateLimited
from relayport_tools.pipeline.in_flight import THREADS, WAITING_DUPLICATES
from tests.fixtures.waiting import wait_until

CALL_SECONDS = 8


@pytest.fixture(scope="module")
def web(deployment):
    server, url = deployment.serve(env={"RELAYPORT_CALL_SECONDS": str(CALL_SECONDS)})
    limits = httpx2.Limits(max_connections=200)
    with httpx2.Client(base_url=url, timeout=90, limits=limits, trust_env=False) as client:
        yield client
    server.terminate()
    assert server.wait(60) == 0


@pytest.fixture(scope="module")
def tokens(deployment):
    """Of ten sample tenants."""

    def onboard(slug):
        deployment.api("POST", "tenants/", json={"slug": slug, "name": "Sample"}).raise_for_status()
        tools = ["stuck.inside", "stuck.outside", "stuck.after_query", "slow.wait"]
        switch = {"tenants": [slug], "tools": tools, "enabled": True}
        deployment.api("POST", "switch-tools/", json=switch).raise_for_status()
        token = {"name": "sample", "scopes": ["read"]}
        return deployment.api("POST", f"tenants/{slug}/tokens/", json=token).json()["token"]

    return {slug: onboard(slug) for slug in (f"stuck-{n}" for n in range(10))}


def call(web, slug, token, tool, **arguments):
    headers = {"Authorization": f"Bearer {token}"}
    return web.post(f"/t/{slug}/tools/{tool}", json={"arguments": arguments}, headers=headers)


@contextmanager
def stuck(web, tokens, tool, folder):
    """Each tenant sends 12 calls; yields once each call is stuck or has been refused."""
    with ThreadPoolExecutor(12 * len(tokens)) as pool:
        calls = [
            pool.submit(call, web, slug, token, tool, folder=str(folder))
            for slug, token in tokens.items()
            for _ in range(12)
        ]
        try:
            wait_until(lambda: running(folder) + sum(c.done() for c in calls) >= len(calls), 60)
            yield
        finally:
            (folder / "go").touch()


def running(folder):
    return len(list(folder.glob("running-*")))


def assert_others_are_served(deployment, web, tool="probes.echo", **arguments):
    admin = {"Authorization": f"Bearer {deployment.demo['api_key']}"}
    assert call(web, "acme", deployment.tenant()["token"], tool, **arguments).status_code == 200
    assert web.get("/readyz").status_code == 200
    assert web.get("/api/v1/tenants/acme/", headers=admin).status_code == 200


def test_ten_tenants_stuck_in_transactions_before_and_after_the_deadline(
    deployment, web, tokens, tmp_path
):
    open_sessions = "SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'"
    with stuck(web, tokens, "stuck.inside", tmp_path):
        assert running(tmp_path) >= 16
        assert_others_are_served(deployment, web)

        wait_until(lambda: not deployment.sql(open_sessions), 30, 0.5)
        assert_others_are_served(deployment, web)
        # Their ended sessions take no room, so a second wave gets as far as the first.
        (second := tmp_path / "second").mkdir()
        with stuck(web, dict(list(tokens.items())[-3:]), "stuck.inside", second):
            assert running(second) >= 16
            assert_others_are_served(deployment, web)


@pytest.mark.parametrize(("tool", "at_least"), [("stuck.outside", 64), ("stuck.after_query", 16)])
def test_ten_tenants_stuck_on_other_systems(deployment, web, tokens, tmp_path, tool, at_least):
    (free := tmp_path / "free").mkdir()
    (free / "go").touch()
    with stuck(web, tokens, tool, tmp_path):
        assert running(tmp_path) >= at_least
        assert_others_are_served(deployment, web, "stuck.outside", folder=str(free))


def test_a_burst_of_quick_calls_waits_for_room_and_is_served(web, tokens):
    callers = list(tokens.items())[:3] * 8
    with ThreadPoolExecutor(len(callers)) as pool:
        answers = pool.map(lambda each: call(web, *each, "slow.wait", seconds=0.6), callers)
        assert {answer.status_code for answer in answers} == {200}


def test_waiting_duplicates_of_a_few_tenants_leave_threads_for_others():
    with ExitStack() as waiting:
        taken = 0
        for tenant in list(range(10)) * 64:
            with suppress(RateLimited):
                waiting.enter_context(WAITING_DUPLICATES.slot(tenant))
                taken += 1
        assert 64 <= taken <= THREADS.value // 8
        waiting.enter_context(WAITING_DUPLICATES.slot("another"))
