"""Pins each web process to one core.

A process's threads share the GIL, so moving them between cores gains nothing.
"""

import os
import socket
import sys
from contextlib import suppress

from relayport_tenants.base.conf import Setting

PIN_PROCESSES: Setting[bool] = Setting("RELAYPORT_PIN_WEB_PROCESSES", True)


def pin_to_one_core(processes: int) -> None:
    """Pin this process, but only if there is one process for every core.

    With fewer processes, the kernel is better placed to choose a free core.
    """
    if sys.platform != "linux" or not PIN_PROCESSES.value:
        return
    cores = os.sched_getaffinity(0)
    if len(cores) != processes:
        return
    with socket.socket(socket.AF_UNIX) as claim:
        for core in cores:
            with suppress(OSError):
                # Binding this abstract socket claims the core. The kernel frees the name when we
                # die, so the process that replaces us can claim the same core.
                claim.bind(f"\0relayport-web-{os.getppid()}-{core}")
                os.sched_setaffinity(0, {core})
                claim.detach()
                return
