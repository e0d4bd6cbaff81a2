"""The suite's own rules, tried on a small suite that has only their plugins."""

import shutil
import subprocess
import sys

import pytest

from tests.fixtures.deployment import CHECKOUT

STARTS_A_PROCESS = """
import subprocess, sys
def test_it():
    subprocess.run([sys.executable, "-c", ""], check=True)
"""
NEEDS = """
import pytest
@pytest.mark.needs("{}")
def test_it():
    pass
"""


@pytest.fixture
def run(tmp_path):
    """Runs test files, given by path, with nothing on PATH but `tmp_path`."""
    for folder in ("fixtures", "system"):
        (tmp_path / folder).mkdir()
    plugins = []
    for name in ("process_guard", "programs"):
        shutil.copy(CHECKOUT / f"tests/fixtures/{name}.py", tmp_path / "fixtures")
        plugins += ["-p", f"fixtures.{name}"]

    def run_files(files, *options):
        for path, text in files.items():
            (tmp_path / path).write_text(text)
        command = [sys.executable, "-m", "pytest", "-v", "-rs", *plugins, *options]
        env = {"PATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run_files


def test_only_a_system_test_may_start_a_process(run):
    said = run({"test_quick.py": STARTS_A_PROCESS, "system/test_slow.py": STARTS_A_PROCESS})
    assert "test_slow.py::test_it PASSED" in said
    assert "test_quick.py::test_it FAILED" in said and "belongs in tests/system/" in said


@pytest.mark.parametrize(
    ("options", "result"), [([], "skipped"), (["--require-programs"], "error")]
)
def test_a_program_that_is_missing_or_too_old_is_named(run, tmp_path, options, result):
    for name, banner in {"curl": "curl 7.81.0", "google-chrome": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {banner}\n")
        (tmp_path / name).chmod(0o755)
    files = {f"system/test_{name}.py": NEEDS.format(name) for name in ("jq", "curl", "chromium")}
    said = run(files, *options)
    assert "1 passed" in said and f"2 {result}" in said
    assert "install jq" in said and "install curl 7.82 or later" in said
