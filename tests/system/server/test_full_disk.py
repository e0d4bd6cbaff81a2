"""Metrics and logs that cannot be written, and requests that would fill the log, stop no call."""

import os
import resource
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx2
import psutil
import pytest

from relayport.local import supervisor
from relayport.local.processes import Child, free_port
from relayport_tools.pipeline import call_counts
from tests.fixtures.deployment import CHECKOUT, RELAYPORT, START_SECONDS, clean_environment
from tests.fixtures.waiting import wait_until

LABELS = ("orders.get", "rest", "ok")


def counted(counts):
    samples = (sample for family in counts.collect() for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_processes_add_up_and_catch_up_when_the_folder_can_be_written_again(tmp_path, monkeypatch):
    monkeypatch.setattr(call_counts, "CHECK_EVERY_SECONDS", 0)
    folder = tmp_path / "metrics"
    folder.touch()
    one, other = call_counts.CallCollector(str(folder)), call_counts.CallCollector(str(folder))
    one.add(LABELS, 0.01)
    assert counted(one)["relayport_calls_total", *LABELS] == 1
    folder.unlink()
    one.add(("", "mcp", "not_found"), 0.5)
    shutil.rmtree(folder)
    one.add(LABELS, 30)
    other.add(LABELS, 0.02)
    (folder / "cut-short.calls").write_bytes(next(folder.iterdir()).read_bytes()[:40])

    values = counted(other)
    assert values == counted(one)
    assert values["relayport_calls_total", *LABELS] == 3
    assert values["relayport_calls_total", "", "mcp", "not_found"] == 1
    assert values["relayport_call_seconds_sum", "orders.get"] == pytest.approx(30.03)
    bounds = ("0.01", "0.025", "20.0", "+Inf")
    assert [values["relayport_call_seconds_bucket", LABELS[0], le] for le in bounds] == [1, 2, 2, 3]


@contextmanager
def serving_with_no_room(deployment, log):
    """A web server that can make no file grow, its log and its temporary files included."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        assert server.poll() is None
        with suppress(httpx2.TransportError):
            return deployment.http.get(f"{url}/readyz").is_success

    # The limit is above nothing, since the semaphores of a process are small files.
    log.write_bytes(bytes(64))
    with log.open("ab") as output:
        server = subprocess.Popen(
            [*RELAYPORT, "serve", f"--port={port}", "--workers=1"],
            env=clean_environment(**deployment.env),
            cwd=CHECKOUT,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
        )
    try:
        wait_until(is_ready, START_SECONDS)
        yield server, url
    finally:
        server.terminate()
        server.wait(60)


def test_calls_go_on_when_neither_metrics_nor_the_log_can_be_written(deployment, tmp_path):
    scraper = {"Authorization": f"Bearer {deployment.environment['RELAYPORT_METRICS_TOKEN']}"}
    with serving_with_no_room(deployment, tmp_path / "log") as (server, url):

        def call():
            return deployment.call("inventory.get", {"sku": "TEST-1"}, url=url).status_code

        assert [call() for _ in range(3)] == [200] * 3
        metrics = deployment.http.get(f"{url}/metrics", headers=scraper).text
        assert 'relayport_call_seconds_count{tool="inventory.get"} 3.0' in metrics

        killed = psutil.Process(server.pid).children()[0]
        killed.kill()

        def is_served_again():
            assert server.poll() is None
            with suppress(httpx2.TransportError):
                return call() == 200

        wait_until(is_served_again, 60)
    assert server.returncode == 0


def test_up_restarts_a_part_though_its_record_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "STOP_SIGNALS", ())
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", 0)

    class Part(Child):
        starts = 0

        def start(self):
            self.starts += 1
            if self.starts == 2:
                raise OSError("No space left on device")
            if self.starts == 4:
                raise supervisor.Interrupted
            super().start()

    part = Part("part", ["true"])
    record = tmp_path / "missing" / "processes.json"
    with pytest.raises(supervisor.Interrupted), supervisor.Supervisor(record) as running:
        running.start(part)
        running.keep_running()


@pytest.mark.parametrize(
    ("method", "path", "headers"),
    [
        ("GET", "/" + "x" * 30_000, {}),
        ("GET", "/api/v1/" + "%E4%B8%AD" * 3_000, {}),
        ("GET", "/admin/login/", {"Host": "x" * 30_000}),
        ("POST", "/admin/login/", {"Origin": "https://" + "x" * 30_000}),
    ],
    ids=["path", "escaped path", "host", "origin"],
)
def test_what_a_request_says_makes_no_long_line(deployment, method, path, headers):
    start = len(deployment.log)
    response = deployment.http.request(method, path, headers=headers)
    assert 400 <= response.status_code < 500
    lines = wait_until(lambda: deployment.log[start:].splitlines())
    assert any("bytes left out" in line for line in lines)
    assert max(map(len, lines)) < 4_000


def test_a_long_tool_name_reaches_neither_the_log_nor_the_metrics(deployment):
    start = len(deployment.log)
    assert deployment.call("x" * 30_000).status_code == 404
    scraper = {"Authorization": f"Bearer {deployment.environment['RELAYPORT_METRICS_TOKEN']}"}
    metrics = deployment.http.get("/metrics", headers=scraper).text
    assert "relayport_" in metrics
    assert "x" * 1_000 not in deployment.log[start:] + metrics


def test_a_flood_of_wrong_keys_gets_429_and_starves_nobody(deployment):
    # From an address of its own, so that other tests are not refused for the rest of the minute.
    address = "127.0.0.2" if sys.platform == "linux" else "127.0.0.1"
    transport = httpx2.HTTPTransport(local_address=address)
    with httpx2.Client(base_url=deployment.url, transport=transport, timeout=60) as stranger:

        def ask(number):
            if number % 50 == 25:
                return "call", deployment.call("inventory.get", {"sku": "TEST-1"}).status_code
            is_valid = number % 50 == 49
            key = deployment.demo["api_key"] if is_valid else f"rpk_{os.urandom(24).hex()}"
            headers = {
                "Authorization": f"Bearer {key}",
                "X-Forwarded-For": f"192.0.2.{number % 256}",
            }
            return is_valid, stranger.get("/api/v1/plans/", headers=headers).status_code

        with ThreadPoolExecutor(100) as pool:
            answers = Counter(pool.map(ask, range(400)))
    assert set(answers) == {("call", 200), (True, 200), (False, 401), (False, 429)}
