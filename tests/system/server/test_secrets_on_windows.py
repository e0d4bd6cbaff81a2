"""The manual sends Windows users to `relayport secrets`, for their Compose file."""

import sys

from cryptography.fernet import Fernet

from tests.fixtures.deployment import run_relayport

# Takes away what Python lacks on Windows, and the libraries that a plain install lacks.
AS_ON_WINDOWS = """
# The standard library has its own ways on Windows, which cannot be loaded here.
import asyncio, ctypes, os, runpy, shutil, signal, socket, subprocess, sys, sysconfig

sysconfig.get_config_vars()

for module in "fcntl grp psutil psycopg pty pwd resource syslog termios whitenoise".split():
    sys.modules[module] = None
for module, names in {
    os: "chown fork forkpty getegid geteuid getgid getpgid getuid killpg pread pwrite"
    " register_at_fork sched_getaffinity setsid uname O_NONBLOCK WNOHANG",
    signal: "alarm pthread_kill setitimer SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGQUIT"
    " SIGSTOP SIGUSR1 SIGUSR2",
    socket: "AF_UNIX MSG_DONTWAIT",
}.items():
    for name in names.split():
        vars(module).pop(name, None)

ctypes.CDLL = None  # There is no C library to open.
sys.platform = "win32"
runpy.run_module("relayport", run_name="__main__")
"""


def test_secrets_needs_nothing_of_posix():
    done = run_relayport("secrets", command=(sys.executable, "-P", "-c", AS_ON_WINDOWS))

    assert done.returncode == 0, done.stderr
    printed = dict(line.split("=", 1) for line in done.stdout.splitlines())
    assert {"SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD"} <= set(printed)
    assert Fernet(printed["RELAYPORT_ENCRYPTION_KEYS"]) and Fernet(printed["RELAYPORT_AUDIT_KEY"])
