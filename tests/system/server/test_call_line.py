import json
import subprocess
import sys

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
