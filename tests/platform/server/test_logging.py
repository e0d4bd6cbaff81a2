"""One way to log: `logging`, under `relayport`, and nothing set up on a host's behalf."""

import logging
import re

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
