import re
import subprocess
import sys

import pytest

from tests.tenants.audit import test_verification
from tests.tenants.audit.logbook import run

pytestmark = pytest.mark.django_db

acme = test_verification.acme


def test_verify_needs_no_settings_and_exits_1_on_a_fault(acme, tmp_path):
    export, key = tmp_path / "acme.jsonl", tmp_path / "key.pem"
    run("export", "--tenant", "acme", "--output", export)
    key.write_text(run("public-key"))
    command = [sys.executable, "manage.py", "audit", "verify", export, "--public-key", key]
    env = {"RELAYPORT_DATA_DIR": str(export.parent / "none")}
    export.write_bytes(export.read_bytes().replace(b"Sari", b"Budi"))
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 1
    assert re.search(r"Entry 6: Its actor.*\(line 7\)", result.stderr)
