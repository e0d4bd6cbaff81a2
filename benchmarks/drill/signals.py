"""Killing and freezing a program together with every process of its own."""

from contextlib import suppress

import psutil

from relayport.local.processes import Child
from tests.fixtures.deployment import START_SECONDS
from tests.fixtures.waiting import wait_until


def freeze(child: Child) -> list[psutil.Process]:
    """SIGSTOP. Returns the processes, for `thaw`."""
    if child.process is None or not child.running:
        return []
    leader = psutil.Process(child.process.pid)
    leader.suspend()  # First, or it could start another while they are listed.
    frozen = [leader, *leader.children(recursive=True)]
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    return frozen


def thaw(frozen: list[psutil.Process]) -> None:
    """SIGCONT, for those that have not been killed meanwhile."""
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def kill(child: Child) -> None:
    """`kill -9`."""
    doomed = freeze(child)
    for process in doomed:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    child.wait_until_stopped()
    wait_until(lambda: not any(map(_is_alive, doomed)), START_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
