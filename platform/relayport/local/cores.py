"""A core for each web process. Its threads pass one lock around, which is slow across cores."""

import os
import socket
import sys
from contextlib import suppress

from relayport_tenants.base.conf import Setting

PIN_PROCESSES: Setting[bool] = Setting("RELAYPORT_PIN_WEB_PROCESSES", True)


def keep_to_one_core(processes: int) -> None:
    """Only with a process for every core; with fewer, the kernel knows best which ones are free."""
    if sys.platform != "linux" or not PIN_PROCESSES.value:
        return
    cores = os.sched_getaffinity(0)
    if len(cores) != processes:
        return
    with socket.socket(socket.AF_UNIX) as claim:
        for core in cores:
            with suppress(OSError):
                # The name is taken until we die, so our replacement finds our core.
                claim.bind(f"\0relayport-web-{os.getppid()}-{core}")
                os.sched_setaffinity(0, {core})
                claim.detach()
                return
