import json
import os
import subprocess
import sys
from pathlib import Path

from tests.tools.selftest import test_manifest_files
from tests.tools.selftest.connector import entry, sample_manifest

old = test_manifest_files.old


def test_a_break_exits_1_as_the_manual_shows_with_no_settings(old, tmp_path):
    manifest = sample_manifest()
    manifest["tools"][0]["inputSchema"]["properties"]["limit"]["maximum"] = 50
    manifest["tools"].append(entry("orders.cancel", "write", "", []))
    (tmp_path / "next.json").write_text(json.dumps(manifest))
    command = "relayport manifest diff released.json next.json"

    ran = subprocess.run(
        [Path(sys.executable).with_name("relayport"), *command.split()[1:]],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 1
    manual = (Path(__file__).parents[3] / "docs" / "selftest.md").read_text(encoding="utf-8")
    assert f"$ {command}\n{ran.stdout}{ran.stderr}```" in manual
