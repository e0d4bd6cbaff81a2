"""The scenarios of the official MCP conformance suite that need no fixture tools."""

import json
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.fixtures.receivers import Receiver, answer

WITH_HANDSHAKE = ["server-initialize", "ping", "tools-list", "resources-list"]
SCENARIOS = {
    "2025-06-18": WITH_HANDSHAKE,
    "2025-11-25": [*WITH_HANDSHAKE, "dns-rebinding-protection"],
    "2026-07-28": [
        "server-stateless",
        "tools-list",
        "resources-list",
        "sep-2164-resource-not-found",
        "caching",
        "http-header-validation",
        "dns-rebinding-protection",
    ],
}
# These checks need prompts, or tools named `test_*`.
EXPECTED_FAILURES = {
    "server-stateless": {
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
        "sep-2575-http-server-no-independent-requests-on-stream",
        "sep-2575-server-no-log-without-loglevel",
    },
    "caching": {"sep-2549-prompts-list-caching-hints"},
}


@pytest.fixture(scope="module")
def url(erp):
    """The suite cannot send a token, so a proxy adds it and changes nothing else."""

    def forward(handler):
        received = handler.received
        headers = received.headers | {"authorization": f"Bearer {erp.token}"}
        with closing(HTTPConnection(urlsplit(erp.url).netloc, timeout=30)) as server:
            server.request(received.method, received.path, received.body, headers)
            reply = server.getresponse()
            kept = {name: value for name, value in reply.getheaders() if name != "content-length"}
            answer(reply.status, reply.read(), kept)(handler)

    with Receiver() as proxy:
        proxy.default = forward
        yield f"http://127.0.0.1:{proxy.server_port}/t/{erp.slug}/mcp"


@pytest.mark.parametrize(
    ("version", "scenario"),
    [(version, scenario) for version in SCENARIOS for scenario in SCENARIOS[version]],
)
def test_a_scenario_passes(node_folder, url, version, scenario, tmp_path):
    options = ["--url", url, "--spec-version", version, "--scenario", scenario, "-o", tmp_path]
    suite = node_folder / "node_modules" / ".bin" / "conformance"

    ran = subprocess.run([suite, "server", *options], capture_output=True, text=True)

    reports = list(tmp_path.rglob("checks.json"))
    assert len(reports) == 1, ran.stdout + ran.stderr
    checks = json.loads(reports[0].read_text())
    assert any(check["status"] == "SUCCESS" for check in checks)
    failed = {
        check["id"]: check.get("errorMessage")
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    }
    assert failed.keys() == EXPECTED_FAILURES.get(scenario, set()), failed
