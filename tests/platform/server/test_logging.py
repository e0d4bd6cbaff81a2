"""One way to log: `logging`, under `relayport`, and nothing set up on a host's behalf."""

import json
import logging
import re
import subprocess
import sys

import structlog

from tests.fixtures.deployment import CHECKOUT


def test_every_logger_is_under_relayport():
    names = {
        file.relative_to(CHECKOUT / root).parts[0] if name == "__name__" else name.strip('"')
        for root in ("platform", "tenants", "tools", "events")
        for file in (CHECKOUT / root).rglob("*.py")
        for name in re.findall(r"logger = logging\.getLogger\((.*)\)", file.read_text())
    }
    assert {name.partition(".")[0] for name in names} == {"relayport"}


def test_a_call_logs_through_the_projects_own_logging(acme, caplog):
    with caplog.at_level(logging.INFO, "relayport"):
        acme.call("probes.echo")
    [line] = [record.getMessage() for record in caplog.records if record.name == "relayport.calls"]
    assert re.fullmatch(
        r"call call_id=\S+ tenant=acme tool=probes.echo transport=\w+ outcome=ok ms=[\d.]+", line
    )
    assert not structlog.is_configured()


STAND_ALONE = """
import logging, structlog
from relayport.server import logs
from relayport_tenants.base.redaction.logs import TrustedLine
logs.configure({"level": "INFO", "format": "json"})
structlog.contextvars.bind_contextvars(request_id="r1")
logging.getLogger("relayport.calls").info(TrustedLine(event="call", tenant=None, ms=4.1))
"""


def test_the_stand_alone_server_logs_a_call_as_the_manual_shows():
    ran = subprocess.run([sys.executable, "-c", STAND_ALONE], capture_output=True, timeout=120)
    line = json.loads(ran.stderr)
    assert line.pop("time").endswith("Z")
    assert line == {"event": "call", "tenant": None, "ms": 4.1, "request_id": "r1", "level": "info"}
