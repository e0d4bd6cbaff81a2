import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.tools.selftest import test_command
from tests.tools.selftest.connector import TOKEN
from tests.tools.selftest.test_command import MANUAL

connector = test_command.connector


def test_the_manuals_command_passes_with_no_settings_or_secrets(connector, tmp_path):
    line = re.search(r"^relayport selftest .*\\\n.*--write.*$", MANUAL, re.MULTILINE)[0]
    line = line.replace("\\\n", "").replace("https://erp-test.example", connector.url)
    program = Path(sys.executable).with_name("relayport")

    ran = subprocess.run(
        [program, *shlex.split(line.replace("$TOKEN", TOKEN))[1:]],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stdout + ran.stderr
    checks = {check["name"]: check["status"] for check in json.loads(ran.stdout)["checks"]}
    assert checks["readOnlyHint consistent"] == checks["replay"] == "pass"
    assert connector.on_hand == 11
    assert TOKEN not in ran.stdout + ran.stderr
