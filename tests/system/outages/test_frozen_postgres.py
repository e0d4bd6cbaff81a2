"""Real processes meet a Postgres that is frozen, or whose connections go silent."""

import signal
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest

from tests.fixtures.calls import demo_connector
from tests.fixtures.relay import Relay
from tests.fixtures.waiting import wait_until


@pytest.fixture(scope="module")
def relay(deployment):
    with closing(Relay(urlsplit(deployment.database_url).port)) as running:
        yield running


@pytest.fixture(scope="module")
def acme(deployment, relay):
    """On a web process that reaches Postgres through the relay."""
    port = urlsplit(deployment.database_url).port
    env = {
        "DATABASE_URL": deployment.database_url.replace(f":{port}/", f":{relay.port}/"),
        "RELAYPORT_CALL_SECONDS": "10",
        "RELAYPORT_DATABASE_SILENCE_SECONDS": "1.5",
    }
    server, url = deployment.serve(env=env)
    yield demo_connector(deployment).at(url)
    server.terminate()
    assert server.wait(60) == 0


@contextmanager
def frozen_postgres(deployment):
    postmaster = psutil.Process(deployment.pids["postgres"])
    postmaster.send_signal(signal.SIGSTOP)
    processes = [postmaster, *postmaster.children()]
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGSTOP)
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGCONT)


def test_after_a_failover_a_call_is_served_on_a_new_connection(acme, relay):
    assert acme.call("probes.echo").outcome == "ok"
    relay.silence_open_connections()
    assert [acme.call("probes.echo").outcome for _ in range(3)] == ["ok"] * 3


def test_a_commit_whose_answer_is_lost_is_looked_up_by_its_key(acme, relay):
    before = acme.on_hand()
    relay.last_words = b"relayport_close_call"
    assert acme.call("probes.change", key="lost-commit").outcome == "ok"
    assert (relay.last_words, acme.on_hand()) == (None, before + 1)


def test_a_lost_commit_with_no_key_may_have_been_carried_out(deployment, acme, relay):
    entries = "SELECT outcome FROM relayport_audit_auditentry WHERE tool = 'probes.change'"
    before, logged = acme.on_hand(), deployment.sql(entries)
    relay.last_words = b"relayport_close_call"
    answer = acme.call("probes.change")
    assert (answer.code, acme.on_hand()) == ("upstream_error", before + 1)
    assert "may have been carried out" in answer.message
    assert sorted(deployment.sql(entries)) == sorted([*logged, ("ok",)])


@pytest.mark.parametrize("key", [None, "never-confirmed"])
def test_a_lost_commit_is_not_called_undone_while_postgres_stays_away(acme, relay, key):
    before = acme.on_hand()
    assert acme.call("probes.echo").outcome == "ok"
    relay.last_words, relay.is_down = b"relayport_close_call", True
    try:
        answer = acme.call("probes.change", key=key)
    finally:
        relay.is_down = False
    assert "may have been carried out" in answer.message
    wait_until(lambda: acme.call("probes.echo").outcome == "ok", 30)
    assert acme.on_hand() == before + 1


def test_a_frozen_postgres_gives_errors_is_logged_and_is_recovered_from(deployment, acme):
    def sweeper_complaints():
        return deployment.log.count("could not use the database: Postgres has not answered")

    before, complaints = acme.on_hand(), sweeper_complaints()
    with frozen_postgres(deployment):
        assert deployment.http.get("/readyz").status_code == 503
        assert deployment.http.get("/healthz").status_code == 200
        assert acme.call("probes.change", key="frozen").code == "upstream_error"
        wait_until(lambda: sweeper_complaints() > complaints, 30, 0.5)

    wait_until(lambda: acme.call("probes.change", key="frozen").outcome == "ok", 30)
    assert acme.on_hand() == before + 1
    unsealed = "SELECT 1 FROM relayport_audit_auditentry WHERE sequence IS NULL"
    wait_until(lambda: not deployment.sql(unsealed), 60, 0.5)
    deployment.wait_until_ready()
