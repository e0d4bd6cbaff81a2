"""How a web process begins. A spawned one imports this before Django is set up."""

import signal
from collections.abc import Callable
from typing import Any

from django.utils.module_loading import import_string

from relayport.local.cores import keep_to_one_core
from relayport.local.processes import end_with_parent
from relayport.local.stalled_clients import StalledClients


def load_in_worker(
    workers: int, port: int, slow_client_seconds: float, target: str
) -> Callable[..., Any]:
    end_with_parent(signal.SIGTERM)
    keep_to_one_core(workers)
    return StalledClients(import_string(target), port, slow_client_seconds)
