import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from relayport_tools.pipeline import turns
from tests.fixtures.calls import in_thread
from tests.fixtures.waiting import wait_until
from tests.toolsets import probes

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def crowd(acme, monkeypatch, tmp_path):
    """Sends five calls with one token. Those that start keep running until `finish`."""
    gate, running = threading.Event(), []

    def hold(seconds):
        running.append(seconds)
        gate.wait(30)

    def send():
        arguments = {"mark": str(tmp_path / "sent"), "sleep": 1}
        calls = [in_thread(pool, lambda: acme.call("probes.send", arguments)) for _ in range(5)]
        wait_until(
            lambda: acme.token in turns._queues and turns._queues[acme.token].length == 5, 10
        )

        def finish():
            gate.set()
            return [call.result().outcome for call in calls]

        return SimpleNamespace(running=running, finish=finish)

    monkeypatch.setattr(probes, "time", SimpleNamespace(sleep=hold))
    with ThreadPoolExecutor(5) as pool:
        yield send
        gate.set()
    assert not turns._queues


def test_a_token_waits_for_its_own_calls_and_holds_up_no_other(crowd, acme, globex, monkeypatch):
    monkeypatch.setattr(turns, "TURN_SECONDS", 60)
    calls = crowd()
    wait_until(lambda: len(calls.running) == 2, 10)

    others = [globex, acme.with_token(), acme.holding("rpt_wrong")]
    assert [other.call("probes.echo").status for other in others] == [200, 200, 401]
    assert len(calls.running) == 2
    assert calls.finish() == ["ok"] * 5


@pytest.mark.parametrize(
    ("seconds", "longest_line", "at_once", "running"),
    [(0.05, 48, 2, 5), (60, 3, 2, 4), (60, 48, 0, 5)],
    ids=["slow calls", "a line that is too long", "switched off"],
)
def test_calls_that_do_not_wait(
    crowd, monkeypatch, settings, seconds, longest_line, at_once, running
):
    monkeypatch.setattr(turns, "TURN_SECONDS", seconds)
    monkeypatch.setattr(turns, "LONGEST_QUEUE", longest_line)
    settings.RELAYPORT_TURNS_AT_ONCE = at_once
    calls = crowd()
    wait_until(lambda: len(calls.running) == running, 10)
    assert calls.finish() == ["ok"] * 5
