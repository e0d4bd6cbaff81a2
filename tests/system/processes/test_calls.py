"""Calls to real web processes that race, die or lose their database."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import psutil
import pytest

from tests.fixtures.waiting import wait_until


def outcomes(deployment, key):
    query = "SELECT outcome, count(*) FROM relayport_audit_auditentry WHERE idempotency_key = %s"
    return dict(deployment.sql(f"{query} GROUP BY 1", [key]))


def marks(path):
    return path.read_text().split() if path.exists() else []


def kill(pid):
    """Until a killed web process has gone, its socket may still take a connection and reset it."""
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not psutil.pid_exists(pid), 60)


@contextmanager
def postgres_stopped(deployment):
    # `up` is paused, or it would start Postgres again at once.
    deployment.process.send_signal(signal.SIGSTOP)
    try:
        postgres = psutil.Process(deployment.pids["postgres"])
        postgres.send_signal(signal.SIGINT)
        wait_until(lambda: postgres.status() == psutil.STATUS_ZOMBIE, 60)
        yield
    finally:
        deployment.process.send_signal(signal.SIGCONT)


def test_fifty_concurrent_calls_with_one_key_make_one_change_and_one_answer(
    fragile, live, tmp_path
):
    before, mark = live.on_hand(), tmp_path / "ran"
    server, other_url = fragile.serve()
    callers = [
        live.over(transport).at(url)
        for transport in ("mcp", "rest")
        for url in (live.url, other_url)
    ]
    arguments = {"sleep": 0.5, "mark": str(mark)}
    with ThreadPoolExecutor(50) as pool:
        answers = list(
            pool.map(
                lambda n: callers[n % 4].call("probes.change", arguments, key="race"), range(50)
            )
        )
    server.terminate()

    assert {answer.outcome for answer in answers} == {"ok"}
    assert len({json.dumps(answer.result) for answer in answers}) == 1
    assert (live.on_hand(), len(marks(mark))) == (before + 1, 1)
    assert outcomes(fragile, "race") == {"ok": 1, "replayed": 49}


def test_a_server_killed_in_mid_write_and_a_retry_make_one_change(fragile, live, tmp_path):
    before, mark = live.on_hand(), tmp_path / "ran"
    arguments = {"sleep": 2, "mark": str(mark)}
    with ThreadPoolExecutor() as pool:
        first = pool.submit(live.call, "probes.change", arguments, key="killed")
        [pid] = wait_until(lambda: marks(mark), 30)
        kill(int(pid))
        with pytest.raises(httpx2.TransportError):
            first.result()
    fragile.wait_until_ready()

    assert live.over("rest").call("probes.change", arguments, key="killed").outcome == "ok"
    assert live.on_hand() == before + 1
    assert outcomes(fragile, "killed") == {"ok": 1}


def test_an_external_write_cut_off_by_a_kill_is_never_made_again(fragile, live, tmp_path):
    mark = tmp_path / "sent"
    arguments = {"sleep": 5, "mark": str(mark)}
    with ThreadPoolExecutor() as pool:
        pool.submit(live.call, "probes.send", arguments, key="cut-off")
        [pid] = wait_until(lambda: marks(mark), 30)
        kill(int(pid))
    fragile.sql(
        "UPDATE relayport_tools_idempotencykey SET lease_until = now() WHERE key = 'cut-off'"
    )
    fragile.wait_until_ready()

    retry = live.call("probes.send", arguments, key="cut-off")
    assert (retry.code, len(marks(mark))) == ("conflict", 1)
    assert "may have been carried out" in retry.message


def test_a_revoked_token_is_refused_by_every_process_at_once(fragile, live):
    issued = fragile.api("POST", "tenants/acme/tokens/", json={"name": "x", "scopes": ["read"]})
    caller = live.holding(issued.json()["token"])

    def statuses():
        return {caller.call("probes.echo").status for _ in range(12)}

    assert statuses() == {200}
    fragile.api("POST", f"tenants/acme/tokens/{issued.json()['id']}/revoke/")
    assert statuses() == {401}


def test_without_postgres_the_answer_is_json_and_service_resumes(fragile, live):
    before = live.on_hand()
    with postgres_stopped(fragile):
        for transport in ("mcp", "rest"):
            caller = live.over(transport)
            refused = caller.call("probes.change", key="outage")
            assert (refused.code, caller.manifest().code) == ("upstream_error", "upstream_error")
            assert "database cannot be reached" in refused.message
        assert fragile.http.get("/readyz").status_code == 503
        scraper = {"Authorization": f"Bearer {fragile.environment['RELAYPORT_METRICS_TOKEN']}"}
        assert "relayport_database_up 0" in fragile.http.get("/metrics", headers=scraper).text
    fragile.wait_until_ready()

    assert {live.call("probes.change", key="outage").outcome for _ in range(6)} == {"ok"}
    assert live.on_hand() == before + 1


def test_without_redis_calls_succeed(fragile, live):
    redis = psutil.Process(fragile.pids["redis"])
    redis.suspend()
    try:
        assert {live.call("probes.change").outcome for _ in range(4)} == {"ok"}
    finally:
        redis.resume()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("tools/probes.echo", {"arguments": {"text": "in pieces"}}),
        (
            "mcp",
            {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": "probes.echo", "arguments": {"text": "in pieces"}},
            },
        ),
    ],
)
def test_a_chunked_body_is_read_whole_up_to_the_limit(fragile, live, path, body):
    def post(*chunks):
        headers = {"Authorization": f"Bearer {live.token}"}
        return fragile.http.post(f"/t/acme/{path}", content=iter(chunks), headers=headers)

    text = json.dumps(body).encode()
    assert "in pieces" in post(text[:9], text[9:]).text
    assert post(text, b" " * 2**20).status_code == 413


@pytest.mark.parametrize("transport", ["mcp", "rest"])
def test_a_page_that_has_rebound_its_name_to_us_is_refused(live, transport):
    path = "mcp" if transport == "mcp" else "tools/probes.echo"
    headers = {"Host": "rebound.example", "Origin": "http://rebound.example"}
    assert live.send(path, {}, headers).status_code == 403


def test_a_call_that_finds_no_free_connection_is_refused_and_can_be_sent_again(
    fragile, live, tmp_path
):
    server, url = fragile.serve(env={"RELAYPORT_DATABASE_POOL_SIZE": "1"})
    narrow, mark = live.at(url), tmp_path / "ran"
    with ThreadPoolExecutor() as pool:
        holder = pool.submit(narrow.call, "probes.change", {"sleep": 5.5, "mark": str(mark)})
        wait_until(lambda: marks(mark), 30)
        refused = narrow.call("probes.change", key="crowded")
    assert (refused.code, holder.result().outcome) == ("rate_limited", "ok")
    assert narrow.call("probes.change", key="crowded").outcome == "ok"
    server.terminate()
