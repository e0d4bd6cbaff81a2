import os
import subprocess
import sys

from tests.tenants.redaction.test_calls import CORE, PHRASE

STAND_ALONE = """
import logging, sys
import django
django.setup()
from relayport.server import logs
from relayport_tools.pipeline.sensitive import hiding_secrets
from tests.tenants.redaction.vault import log, misbehave
for format in ("json", "text"):
    logs.configure({"level": "INFO", "format": format})
    try:
        with hiding_secrets(None, {"password": sys.argv[1]}):
            log.warning("trying", tried=sys.argv[1])
            misbehave(None, sys.argv[1], "crash")
    except RuntimeError:
        logging.exception("Logged after the call")
    logging.warning("Outside any call: redis://:%s@localhost", sys.argv[2])
"""


def test_the_stand_alone_servers_log():
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings"}
    command = [sys.executable, "-c", STAND_ALONE, PHRASE, CORE]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    for expected in ("trying", "RuntimeError: Broke on", "redis://:[hidden]@"):
        assert ran.stderr.count(expected) == 2
    assert CORE not in ran.stderr
