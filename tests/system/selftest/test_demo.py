import json

import pytest

from tests.fixtures.deployment import Deployment, run_relayport
from tests.tools.selftest.running import SAMPLE_OPTION


@pytest.fixture(scope="module")
def demo():
    """The shared deployment has toolsets that fail on purpose, and must not be written to."""
    with Deployment(workers=1) as running:
        yield running


@pytest.mark.parametrize(("over", "slug"), [("mcp", "acme"), ("rest", "globex")])
def test_the_demo_passes(demo, over, slug):
    tenant = demo.tenant(slug)
    options = [f"--token={tenant['token']}", "--write", "--sample", SAMPLE_OPTION, "--json"]

    ran = run_relayport("selftest", tenant[f"{over}_url"], *options)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    report = json.loads(ran.stdout)
    passed = {check["name"] for check in report["checks"] if check["status"] == "pass"}
    assert report["transport"] == over
    assert passed >= {"401", "error shapes", "paging", "money format", "time format"}
    assert passed >= {"output schemas", "write result", "replay", "idempotency_conflict"}
    assert tenant["token"] not in ran.stdout + ran.stderr
