"""A private Postgres server on a loopback port."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg
from django.core.management import CommandError
from django.utils.translation import gettext as _

from relayport.local.addresses import DATABASE, USER, postgres_url
from relayport.local.binaries import postgres_folder
from relayport.local.processes import LOOPBACK, Child

DEFAULT_CONNECTIONS = 200
NOT_DURABLE = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


class Postgres(Child):
    # Postgres takes SIGTERM to mean "once every client has left".
    stop_signal = signal.SIGINT

    def __init__(
        self,
        folder: Path,
        port: int,
        password: str,
        *,
        max_connections: int = DEFAULT_CONNECTIONS,
        durable: bool = True,
        new_major: int | None = None,
    ) -> None:
        super().__init__("postgres")
        self.data = folder / "postgres"
        self.log = folder / "postgres.log"
        self.port = port
        self.password = password
        self.durable = durable
        # The version of a cluster that does not exist yet. Existing data keeps its own.
        self.new_major = new_major
        self.url = postgres_url(port, password)
        self.parameters = {
            "listen_addresses": LOOPBACK,
            "port": port,
            "unix_socket_directories": "",
            "max_connections": max_connections,
            # Compiling pays off in long analytic queries and only delays short ones.
            "jit": "off",
            "timezone": "UTC",
            # A failed statement would be logged with its values, which may be secrets.
            "log_min_messages": "log",
            **({} if durable else NOT_DURABLE),
        }

    @property
    def programs(self) -> Path:
        recorded = self.data / "PG_VERSION"
        return postgres_folder(int(recorded.read_text()) if recorded.exists() else self.new_major)

    def start(self) -> None:
        if not self.data.exists():
            self._create_cluster()
        self._clear_stale_lock()
        self.log.touch(mode=0o600)
        flags = [f"--{name}={value}" for name, value in self.parameters.items()]
        with _as_server_user(self.data) as (data, options), self.log.open("ab") as log:
            command = [str(self.programs / "postgres"), "-D", data, *flags]
            self.spawn(command, stdout=log, stderr=log, **options)
        self.wait_until_ready(self._create_database, self.log)

    def _clear_stale_lock(self) -> None:
        """After a crash, Postgres takes any process with the old pid for a running server."""
        lock = self.data / "postmaster.pid"
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            holder = psutil.Process(int(lock.read_text().partition("\n")[0]))
            if holder.name() != "postgres" or holder.status() == psutil.STATUS_ZOMBIE:
                lock.unlink()

    def _create_cluster(self) -> None:
        # Built in a staging folder and renamed, so an interrupted start leaves no partial cluster.
        staging = self.data.with_suffix(".new")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(mode=0o700)
        (staging / "password").write_text(self.password)
        with _as_server_user(staging) as (path, options):
            command = [
                str(self.programs / "initdb"),
                f"--pgdata={path}/data",
                f"--username={USER}",
                f"--pwfile={path}/password",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--locale=C",
                "--lc-ctype=C.UTF-8" if os.uname().sysname == "Linux" else "--lc-ctype=UTF-8",
                *([] if self.durable else ["--no-sync"]),
            ]
            done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise CommandError(_("initdb failed: %(reason)s") % {"reason": done.stderr})
        (staging / "data").rename(self.data)
        shutil.rmtree(staging)

    def _create_database(self) -> bool:
        """False while the server does not take connections yet."""
        try:
            url = postgres_url(self.port, self.password, "postgres")
            connection = psycopg.connect(url, autocommit=True, connect_timeout=2)
        except psycopg.OperationalError:
            return False
        with connection:
            query = "SELECT FROM pg_database WHERE datname = %s"
            if not connection.execute(query, [DATABASE]).rowcount:
                connection.execute(f"CREATE DATABASE {DATABASE}")
        return True


def _unprivileged_user() -> pwd.struct_passwd:
    with suppress(KeyError):
        return pwd.getpwnam("postgres")
    return pwd.getpwnam("nobody")


@contextmanager
def _as_server_user(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path by which Postgres reaches `folder`, and the `Popen` options to run it with.

    Postgres refuses to run as root. The user that it gets instead cannot enter root's private
    folders, so it inherits a descriptor of its own folder, and no permission is loosened.
    """
    # The server needs none of our secrets, and a stray PGPORT or LC_ALL would mislead it.
    options: dict[str, Any] = {"env": {"PATH": os.defpath, "LC_ALL": "C"}, "cwd": "/"}
    if os.geteuid() != 0:
        yield str(folder.resolve()), options
        return
    user = _unprivileged_user()
    if folder.stat().st_uid != user.pw_uid:
        for path in (*folder.rglob("*"), folder):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    descriptor = os.open(folder, os.O_RDONLY)
    options.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[], pass_fds=[descriptor])
    try:
        yield f"/proc/self/fd/{descriptor}", options
    finally:
        os.close(descriptor)
