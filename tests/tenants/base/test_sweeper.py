from datetime import timedelta
from threading import Event, Thread

import pytest

from relayport_tenants.base.sweeping import Sweep
from relayport_tenants.management.commands.sweeper import repeat
from tests.fixtures.waiting import wait_until


@pytest.fixture
def start():
    stopping = Event()
    yield lambda every, chore: Thread(
        target=repeat, args=(Sweep("chore", every, chore), stopping), daemon=True
    ).start()
    stopping.set()


def test_a_failing_chore_is_logged_and_tried_again(start, caplog):
    def failing():
        raise RuntimeError("disk full")

    start(timedelta(milliseconds=10), failing)
    wait_until(lambda: caplog.text.count("RuntimeError: disk full") >= 2)


def test_a_chore_with_more_to_do_does_not_wait_for_its_interval(start):
    batches = [False, False, True, True]
    start(timedelta(hours=1), batches.pop)
    wait_until(lambda: batches == [False])
