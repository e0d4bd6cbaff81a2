"""Starts a seeded `relayport up`, and sends load to it or to a peer, checking every reply."""

import re
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
import psutil

from benchmarks.calls import statements
from relayport.local.processes import free_port
from tests.fixtures.deployment import Deployment
from tests.fixtures.waiting import wait_until

CONNECTIONS, PROCESSES = 16, 2
TOOLSETS = ["relayport_erp.toolsets", "benchmarks.calls.toolset"]
SCRIPT = Path(__file__).with_name("load.lua")
WRITES = ("bench.adjust", "inventory.adjust")
STOCK = "SELECT sum(on_hand) FROM relayport_erp_product"
NEWEST_ENTRY = """
SELECT (SELECT coalesce(max(id), 0) FROM relayport_audit_auditentry)
     + (SELECT coalesce(max(id), 0) FROM peer_audit)
"""
SEAL_LAG = """
SELECT coalesce(extract(epoch FROM now() - min(at))::float, 0)
FROM relayport_audit_auditentry WHERE sequence IS NULL
"""


class Counts(NamedTuple):
    good: int
    refused: int
    bad: int
    seconds: float
    example: str


class Stage(Deployment):
    def __init__(self, *, tenants, orders, longest=None, history=0):
        super().__init__(toolsets=TOOLSETS, demo=False, workers=PROCESSES)
        self.tenants, self.prefix = tenants, f"rpt_{secrets.token_hex(20)}_"
        self.member_prefix = f"rpt_{secrets.token_hex(20)}_"
        self._size = {"tenants": tenants, "orders": orders, "longest": longest or orders}
        self._size |= {
            "history": history,
            "prefix": self.prefix,
            "member_prefix": self.member_prefix,
        }

    def start(self):
        super().start()
        code = f"from benchmarks.calls.seed import load; load(**{self._size})"
        assert self.spawn("shell", "--no-imports", "-c", code).wait() == 0, self.log
        return self

    def start_load(
        self,
        tool,
        seconds,
        *,
        transport="mcp",
        peer=None,
        tenants=None,
        connections=0,
        as_member=False,
    ):
        path = "/t/sample-TENANT/" + ("mcp" if transport == "mcp" else f"tools/{tool}")
        first, last = tenants or (1, self.tenants)
        command = ["wrk", "-t1", f"-c{connections or CONNECTIONS}", f"-d{seconds}", "--timeout=20"]
        command += ["-s", SCRIPT, peer or self.url, "--", "/mcp" if peer else path, transport, tool]
        command += ["write" if tool in WRITES else "read", f"{first}-{last}"]
        command.append(self.member_prefix if as_member else self.prefix)
        return subprocess.Popen([*command, secrets.token_hex(8)], stdout=subprocess.PIPE, text=True)

    def calls_a_second(self, tool, seconds, **options):
        """Every reply must be right, and every call must have left its rows."""
        entries, stock = self.value(NEWEST_ENTRY), self.value(STOCK)
        counts = counts_of(self.start_load(tool, seconds, **options))
        assert counts.good and not counts.bad and not counts.refused, counts
        self.wait_until_quiet()
        # Calls still in flight when the load stops are stored but not counted.
        expected = range(counts.good, counts.good + CONNECTIONS + 1)
        stored, moved = self.value(NEWEST_ENTRY) - entries, self.value(STOCK) - stock
        assert stored in expected, (tool, options, counts, stored)
        assert tool not in WRITES or moved in expected, (tool, options, counts, moved)
        return counts.good / counts.seconds

    def wait_until_quiet(self):
        """Wait for the last calls and the sealer, or they would slow the next measurement."""
        newest = None
        while newest != (newest := self.value(NEWEST_ENTRY)):
            time.sleep(0.5)
        wait_until(lambda: not self.value(SEAL_LAG), 120, 0.25)

    def value(self, query):
        return self.sql(query)[0][0]

    @contextmanager
    def peer(self, name):
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.calls.peers", name, str(port)]
        environment = {"DATABASE_URL": self.database_url}
        processes = [subprocess.Popen(command, env=environment) for _ in range(PROCESSES)]

        def is_up():
            with suppress(httpx2.TransportError):
                return self.http.get(f"http://127.0.0.1:{port}/")

        try:
            wait_until(lambda: is_up() is not None, 120)
            yield f"http://127.0.0.1:{port}"
        finally:
            for process in processes:
                process.terminate()
                process.wait()

    def pgbench(self, tool, seconds):
        """The peers' SQL with no web server before it."""
        steps = [statements.TOKEN, statements.ORDERS, statements.AUDIT]
        if tool in WRITES:
            stored = [statements.AUDIT, statements.OUTBOX, statements.STORE]
            steps[1:] = ["BEGIN", statements.CLAIM, statements.ADJUST, *stored, "COMMIT"]
        values = dict.fromkeys(("tool", "actor", "approval", "arguments", "result"), "'sample'")
        values |= {"tenant": ":tenant", "delta": 1, "sku": "'SKU-' || :sku", "key": ":key"}
        values["hash"] = f"encode(sha256(('{self.prefix}' || :tenant)::bytea), 'hex')"
        with tempfile.NamedTemporaryFile("w") as script:
            script.write(f"\\set tenant random(1, {self.tenants})\n\\set sku random(1, 10)\n")
            script.write(f"\\set key random(1, {2**62})\n" + ";\n".join(steps) % values + ";\n")
            script.flush()
            program = Path(psutil.Process(self.pids["postgres"]).exe()).with_name("pgbench")
            command = [program, "-n", "-Mprepared", f"-c{CONNECTIONS}"]
            command += [f"-T{seconds}", "-f", script.name, self.database_url]
            report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return float(re.search(r"tps = ([\d.]+)", report)[1])


def counts_of(load):
    *_report, example, figures = load.communicate()[0].splitlines()
    good, refused, bad, seconds = figures.split()
    return Counts(int(good), int(refused), int(bad), float(seconds), example)
