"""Two web servers, two workers of each queue and two sweepers."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self

import httpx2
import psycopg
from psycopg.rows import namedtuple_row

from benchmarks.drill.signals import kill
from benchmarks.drill.tripwire import Tripwire
from relayport.local.data_dir import new_secrets
from relayport.local.postgres import Postgres, postgres_url
from relayport.local.processes import Child, free_port
from relayport.local.redis import Redis
from relayport.local.supervisor import own_command
from tests.fixtures.deployment import CHECKOUT, START_SECONDS, clean_environment, run_relayport
from tests.fixtures.receivers import Receiver
from tests.fixtures.waiting import wait_until

# Production's settings, except that time limits are short enough for a brief freeze to exceed.
CALL_SECONDS = LEASE_SECONDS = DELIVERY_SECONDS = 3
SHORT_LIMITS = {
    "RELAYPORT_CALL_SECONDS": str(CALL_SECONDS),
    "RELAYPORT_DUPLICATE_WAIT_SECONDS": str(CALL_SECONDS - 1),
    "RELAYPORT_JOB_LEASE_SECONDS": str(LEASE_SECONDS),
    "RELAYPORT_DELIVERY_TIMEOUT_SECONDS": str(DELIVERY_SECONDS),
    "RELAYPORT_DATABASE_SILENCE_SECONDS": str(CALL_SECONDS),
    "RELAYPORT_JOB_PROCESSES": "2",
    # Faults come so close together that five in a row can strike one job.
    "RELAYPORT_JOB_ATTEMPTS": "20",
}


class Cluster:
    """Each process reaches Postgres through its own port on the proxy in `tripwire.py`."""

    def __init__(self, log: Path | None = None) -> None:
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
            "RELAYPORT_APPS": "benchmarks.drill.careless",
            "RELAYPORT_TOOLSETS": "relayport_erp.toolsets,benchmarks.drill.careless.tools",
            **SHORT_LIMITS,
        }
        self._pauses: list[tuple[Event, Thread]] = []
        self.ports: dict[str, int] = {}
        self.parts: dict[str, Child] = {}
        self._output = stack.enter_context(self.log.open("ab"))
        for number in (1, 2):
            port = self.ports[f"web {number}"] = free_port()
            self._add(f"web {number}", "serve", f"--port={port}", "--workers=1")
            for queue in ("deliveries", "jobs"):
                self._add(f"{queue} {number}", "worker", f"--queue={queue}")
            self._add(f"sweeper {number}", "sweeper")

    def _add(self, role: str, *arguments: str) -> None:
        port = self.tripwire.listen_for(role)
        watched = postgres_url(port, self.postgres.password) + "?sslmode=disable"
        # A killed web server cannot remove a temporary folder of its own.
        own = {"DATABASE_URL": watched, "TMPDIR": str(self.folder)}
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
            stack.callback(self.end_pauses)
            self.wait_until_serving()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def after(self, seconds: float, end_pause: Callable[[], None]) -> None:
        """End a freeze or a silence later, while the drill goes on."""
        due = Event()

        def wait() -> None:
            due.wait(seconds)
            end_pause()

        thread = Thread(target=wait, daemon=True)
        thread.start()
        self._pauses.append((due, thread))

    def end_pauses(self) -> None:
        while self._pauses:
            due, thread = self._pauses.pop()
            due.set()
            thread.join()

    def wait_until_serving(self) -> None:
        for role in self.ports:
            wait_until(lambda role=role: self._is_ready(role), START_SECONDS, interval=0.2)

    def _is_ready(self, role: str) -> bool:
        assert self.parts[role].running, self.log.read_text()[-3000:]
        with suppress(httpx2.TransportError):
            url = f"http://127.0.0.1:{self.ports[role]}/readyz"
            return httpx2.get(url, trust_env=False).is_success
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
