"""Child processes that end with their parent, and the ports that they listen on."""

import ctypes
import errno
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils.translation import gettext as _

LOOPBACK = "127.0.0.1"
# Below the range that the kernel gives to outgoing connections, which could take a port while
# its service restarts.
SERVICE_PORTS = range(20_000, 32_000)
START_SECONDS = 120
STOP_SECONDS = 30
POLL_SECONDS = 0.05
PR_SET_PDEATHSIG = 1

if sys.platform == "linux":
    _libc = ctypes.CDLL(None)


def _try_listening(port: int, host: str) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    socket.create_server((host, port), family=family).close()


def port_is_free(port: int) -> bool:
    try:
        _try_listening(port, LOOPBACK)
    except OSError:
        return False
    return True


def refuse_busy_port(port: int, host: str = LOOPBACK) -> None:
    try:
        _try_listening(port, host)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = _("Port %(port)d is already in use. Free it, or choose another with --port.")
        else:
            message = _("Cannot listen on port %(port)d of %(host)s: %(reason)s")
        raise CommandError(message % {"port": port, "host": host, "reason": error}) from error


def _claim(port: int) -> bool:
    """A port still looks free between being chosen and being listened on, to any process.

    So whoever chooses one also binds the UDP port of that number, and holds it until it exits.
    """
    with socket.socket(type=socket.SOCK_DGRAM) as claim:
        try:
            claim.bind((LOOPBACK, port))
        except OSError:
            return False
        claim.detach()
    return True


def free_port() -> int:
    ports = random.SystemRandom().sample(SERVICE_PORTS, 100)
    return next(port for port in ports if port_is_free(port) and _claim(port))


def end_with_parent(stop_signal: int) -> None:
    """Have the kernel signal this process when its parent dies, even by `kill -9`."""
    if sys.platform == "linux":
        _libc.prctl(PR_SET_PDEATHSIG, int(stop_signal))


class Child:
    """A long-running program in a process group of its own."""

    stop_signal = signal.SIGTERM

    def __init__(self, role: str, command: Sequence[str] = (), **options: Any) -> None:
        self.role = role
        self.command = command
        self.options = options
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.spawn(self.command, **self.options)

    def spawn(self, command: Sequence[str | Path], **options: Any) -> None:
        # The parent-death signal fires when the thread that started the child ends, not the
        # process. So it is requested only from the main thread.
        lasting = threading.current_thread() is threading.main_thread()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=partial(end_with_parent, self.stop_signal) if lasting else None,
            **options,
        )

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.send_signal(self.stop_signal)

    def wait_until_stopped(self) -> None:
        """Wait for a clean exit, then kill whatever is left of the process group."""
        if not self.process:
            return
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process = None

    def stop(self) -> None:
        self.ask_to_stop()
        self.wait_until_stopped()

    def wait_until_ready(self, is_ready: Callable[[], bool], log: Path) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if not self.running or time.monotonic() > deadline:
                self.stop()
                raise CommandError(
                    _("%(role)s did not start. The end of %(log)s:\n%(lines)s")
                    % {"role": self.role, "log": log, "lines": log.read_text()[-1000:]}
                )
            time.sleep(POLL_SECONDS)
