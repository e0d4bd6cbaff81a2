import logging
import os
import signal
import time
from datetime import timedelta
from threading import Event, Thread
from typing import Any

from django.core.management import BaseCommand
from django.db import InterfaceError, OperationalError, connections

from relayport_tenants.sweeping import Sweep, all_sweeps

logger = logging.getLogger(__name__)

# A chore that runs less often than this gives up its connection in between.
KEEP_CONNECTION = timedelta(seconds=30)
RETRY_AFTER_FAILURE = timedelta(seconds=30)
FINISH_SECONDS = 10
# How `relayport doctor` and an operator know its connections in pg_stat_activity.
APPLICATION_NAME = "relayport sweeper"


def repeat(sweep: Sweep, stopping: Event) -> None:
    while not stopping.is_set():
        pause = _run_once(sweep)
        stopping.wait(pause.total_seconds())
    connections.close_all()


def _run_once(sweep: Sweep) -> timedelta:
    """Returns the time until the next run."""
    try:
        if sweep.run():
            return timedelta(0)
    except (InterfaceError, OperationalError) as error:
        logger.warning("%s could not use the database: %s", sweep.name, error)
    except Exception:
        logger.exception("%s failed", sweep.name)
    else:
        if sweep.every > KEEP_CONNECTION:
            connections.close_all()
        return sweep.every
    connections.close_all()
    return min(sweep.every, RETRY_AFTER_FAILURE)


class Command(BaseCommand):
    help = "Run the periodic chores: wake what is due, seal the log, remove what has expired."

    def handle(self, **options: Any) -> None:
        os.environ["PGAPPNAME"] = APPLICATION_NAME
        stopping = Event()
        # A thread each, so that a slow or failing chore delays no other.
        threads = [
            Thread(target=repeat, args=(sweep, stopping), name=sweep.name, daemon=True)
            for sweep in all_sweeps()
        ]
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            for thread in threads:
                thread.start()
            stopping.wait()
        except KeyboardInterrupt:
            stopping.set()
        deadline = time.monotonic() + FINISH_SECONDS
        for thread in filter(Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
