"""Lets one process at a time run the services of a data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from relayport.local.data_dir import DataDir


class AlreadyRunning(Exception):
    """Another process holds the folder."""


@contextmanager
def locked(data_dir: DataDir) -> Iterator[None]:
    """The kernel frees the lock when its holder dies, so it is never stale."""
    with data_dir.lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning from None
        yield
