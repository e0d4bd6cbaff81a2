import gc
import multiprocessing
import resource
import sys
from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.management import BaseCommand
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels

from relayport.local.environment import add_web_arguments
from relayport.local.processes import LOOPBACK, refuse_busy_port
from relayport.local.stalled_clients import StalledClients
from relayport.local.web_process import load_in_worker
from relayport.server.request_bodies import SLOW_CLIENT_SECONDS
from relayport_tenants.base.conf import Setting
from relayport_tools.authoring.calls import CALL_SECONDS
from relayport_tools.pipeline.in_flight import THREADS

APPLICATION = "relayport.wsgi.application"
# Open connections of one process, idle ones included.
MAX_CONNECTIONS = 4096
# Longer than a load balancer's usual 60 s, or it may send a call just as we close.
IDLE_SECONDS: Setting[int] = Setting("RELAYPORT_IDLE_CONNECTION_SECONDS", 75)
# After SIGTERM, on top of the longest that a call may take.
DRAIN_MARGIN_SECONDS = 7
# Hands the server's own messages to our root logger.
SERVER_LOGGING = {"loggers": {"_granian": {"handlers": [], "propagate": True}}, "handlers": {}}


def _allow_connections() -> int:
    """Raise the limit on open files, and leave half of it for Postgres, upstreams and uploads."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted // 2


class Command(BaseCommand):
    help = "Run the web server. SIGTERM lets calls in flight finish."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default=LOOPBACK, help=f"default: {LOOPBACK}")
        add_web_arguments(parser)

    def handle(self, *, host: str, port: int, workers: int, **options: Any) -> None:
        # The server would share a busy port with another of its kind rather than fail.
        refuse_busy_port(port, host)
        # Loaded once and then forked, so that workers start at once and share its memory.
        # Not at the top, since importing it turns the connection pool on.
        import relayport.wsgi  # noqa: F401, PLC0415

        gc.freeze()
        if sys.platform == "linux":
            # No longer the default from Python 3.14, and unsafe on macOS.
            multiprocessing.set_start_method("fork", force=True)
        watch_clients = partial(
            StalledClients, port=port, seconds=SLOW_CLIENT_SECONDS.value, threads=THREADS.value
        )
        Granian(
            APPLICATION,
            address=host,
            port=port,
            interface=Interfaces.WSGI,
            http=HTTPModes.http1,
            # The server also counts the wait for a connection's next request as reading headers.
            http1_settings=HTTP1Settings(header_read_timeout=IDLE_SECONDS.value * 1000),
            websockets=False,
            workers=workers,
            blocking_threads=THREADS.value,
            backpressure=_allow_connections(),
            respawn_failed_workers=True,
            workers_kill_timeout=round(CALL_SECONDS.value) + DRAIN_MARGIN_SECONDS,
            log_level=LogLevels.error,
            log_dictconfig=SERVER_LOGGING,
        ).serve(target_loader=partial(load_in_worker, workers, watch_clients), wrap_loader=False)
