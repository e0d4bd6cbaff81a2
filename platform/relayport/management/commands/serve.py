import gc
import signal
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.management import BaseCommand
from django.utils.module_loading import import_string
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from relayport.local.cores import keep_to_one_core
from relayport.local.environment import add_web_arguments
from relayport.local.processes import LOOPBACK, end_with_parent, refuse_busy_port
from relayport_tenants.conf import Setting
from relayport_tools.calls import CALL_SECONDS

# Requests that one web process works on at once. A call holds a thread while its upstream is slow.
THREADS: Setting[int] = Setting("RELAYPORT_WEB_THREADS", 128)

APPLICATION = "relayport.wsgi.application"
# Open connections of one process, idle ones included.
MAX_CONNECTIONS = 1000
# After SIGTERM, on top of the longest that a call may take.
DRAIN_MARGIN_SECONDS = 7
# Hands the server's own messages to our root logger.
SERVER_LOGGING = {"loggers": {"_granian": {"handlers": [], "propagate": True}}, "handlers": {}}


def load_in_worker(workers: int, target: str) -> Callable[..., Any]:
    end_with_parent(signal.SIGTERM)
    keep_to_one_core(workers)
    return import_string(target)


class Command(BaseCommand):
    help = "Run the web server. SIGTERM lets calls in flight finish."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default=LOOPBACK, help=f"default: {LOOPBACK}")
        add_web_arguments(parser)

    def handle(self, *, host: str, port: int, workers: int, **options: Any) -> None:
        # The server would share a busy port with another of its kind rather than fail.
        refuse_busy_port(port, host)
        # Loaded once and then forked, so that workers start at once and share its memory.
        import_string(APPLICATION)
        gc.freeze()
        Granian(
            APPLICATION,
            address=host,
            port=port,
            interface=Interfaces.WSGI,
            http=HTTPModes.http1,
            websockets=False,
            workers=workers,
            blocking_threads=THREADS.value,
            backpressure=MAX_CONNECTIONS,
            respawn_failed_workers=True,
            workers_kill_timeout=round(CALL_SECONDS.value) + DRAIN_MARGIN_SECONDS,
            log_level=LogLevels.error,
            log_dictconfig=SERVER_LOGGING,
        ).serve(target_loader=partial(load_in_worker, workers))
