"""Two web servers, two workers of each queue and a sweeper, with production settings."""

import json
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import httpx2
import psutil
import psycopg
from psycopg.rows import namedtuple_row

from benchmarks.drill.tripwire import Tripwire
from relayport.local.data_dir import new_secrets
from relayport.local.postgres import Postgres, postgres_url
from relayport.local.processes import Child, free_port
from relayport.local.redis import Redis
from relayport.local.supervisor import own_command
from tests.fixtures.deployment import CHECKOUT, START_SECONDS, clean_environment, run_relayport
from tests.fixtures.receivers import Receiver
from tests.fixtures.waiting import wait_until

# The sweeper names its connections itself.
SWEEPER = "relayport sweeper"


class Cluster:
    """Every part reaches Postgres through the tripwire, under its role as application name."""

    def __init__(self, settings: dict[str, str] | None = None, log: Path | None = None) -> None:
        self._cleanup = stack = ExitStack()
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relayport-")))
        self.log = log or self.folder / "drill.log"
        self.receiver = stack.enter_context(Receiver())
        secrets = new_secrets()
        self.postgres = Postgres(self.folder, free_port(), secrets["POSTGRES_PASSWORD"])
        self.redis = Redis(self.folder, free_port(), secrets["REDIS_PASSWORD"])
        self.tripwire = Tripwire(self.postgres.port)
        stack.callback(self.tripwire.close)
        self.settings = {
            **secrets,
            "DATABASE_URL": self.postgres.url,
            "REDIS_URL": self.redis.url,
            "RELAYPORT_PUBLIC_URL": "http://127.0.0.1",
            "RELAYPORT_OUTBOUND_ALLOW": "127.0.0.1",
            "RELAYPORT_EVENT_TYPES": "drill.handed_in",
            "RELAYPORT_LOG_LEVEL": "WARNING",
            **(settings or {}),
        }
        self.urls: dict[str, str] = {}
        self.parts: dict[str, Child] = {}
        self._output = stack.enter_context(self.log.open("ab"))
        for number in (1, 2):
            port = free_port()
            self.urls[f"web {number}"] = f"http://127.0.0.1:{port}"
            self._add(f"web {number}", "serve", f"--port={port}", "--workers=1")
            for queue in ("deliveries", "jobs"):
                self._add(f"{queue} {number}", "worker", f"--queue={queue}")
        self._add(SWEEPER, "sweeper")

    def _add(self, role: str, *arguments: str) -> None:
        watched = postgres_url(self.tripwire.port, self.postgres.password) + "?sslmode=disable"
        # A killed web server cannot remove a temporary folder of its own.
        own = {"DATABASE_URL": watched, "PGAPPNAME": role, "TMPDIR": str(self.folder)}
        self.parts[role] = own_command(
            role,
            *arguments,
            env=clean_environment(**self.settings | own),
            cwd=CHECKOUT,
            stdout=self._output,
            stderr=self._output,
        )

    def __enter__(self) -> Self:
        with self._cleanup as stack:
            for service in (self.postgres, self.redis):
                stack.callback(service.stop)
                service.start()
            self.inside("migrate")
            for part in self.parts.values():
                stack.callback(kill, part)
                part.start()
            self.wait_until_serving()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def wait_until_serving(self) -> None:
        for role in self.urls:
            wait_until(lambda role=role: self._is_ready(role), START_SECONDS, interval=0.2)

    def _is_ready(self, role: str) -> bool:
        assert self.parts[role].running, self.log.read_text()[-3000:]
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.urls[role]}/readyz", trust_env=False).is_success
        return False

    def inside(self, function: str, *arguments: Any) -> Any:
        """Run a function of `inside.py` in a process with the cluster's settings."""
        code = f"from benchmarks.drill import inside; inside.run({function!r}, {arguments!r})"
        done = run_relayport("shell", "--no-imports", "-c", code, env=self.settings)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def sql(self, query: str, *parameters: Any) -> list[Any]:
        with psycopg.connect(self.postgres.url, row_factory=namedtuple_row) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description is not None else []


def kill(child: Child) -> None:
    """`kill -9` a program and every process of its own."""
    if child.process is None or not child.running:
        return
    leader = psutil.Process(child.process.pid)
    leader.suspend()  # Or it could start another while they are listed.
    doomed = [leader, *leader.children(recursive=True)]
    for process in doomed:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    child.wait_until_stopped()
    wait_until(lambda: not any(map(_is_alive, doomed)), START_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
