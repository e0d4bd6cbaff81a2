import json
import os
import shutil
import subprocess

import pytest

from relayport.local.data_dir import new_secrets
from relayport.settings.requirements import REQUIRED, refuse_unfit_environment
from tests.fixtures.deployment import CHECKOUT, clean_environment, run_relayport
from tests.platform.settings.test_settings import ADDRESSES


def test_production_refuses_to_start_without_secrets(tmp_path):
    done = run_relayport("serve", cwd=tmp_path)
    assert done.returncode == 1
    assert all(f"{name} is not set" in done.stderr for name in REQUIRED)
    assert "relayport secrets" in done.stderr
    assert "Traceback" not in done.stderr


def test_generated_secrets_pass_the_deployment_check(tmp_path):
    lines = run_relayport("secrets", cwd=tmp_path).stdout.split()
    variables = dict(line.split("=", 1) for line in lines) | ADDRESSES
    done = run_relayport("check", "--deploy", "--fail-level=WARNING", env=variables, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def compose_config(folder, variables):
    shutil.copy(CHECKOUT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    command = ["docker-compose", "config", "--format=json"]
    return subprocess.run(
        command, cwd=folder, env=clean_environment(), capture_output=True, text=True
    )


@pytest.mark.needs("docker-compose")
def test_compose_has_no_default_secrets_and_gives_each_service_what_it_needs(tmp_path, monkeypatch):
    public_url = {"RELAYPORT_PUBLIC_URL": ADDRESSES["RELAYPORT_PUBLIC_URL"]}
    assert "relayport secrets" in compose_config(tmp_path, public_url).stderr

    services = json.loads(compose_config(tmp_path, new_secrets() | public_url).stdout)["services"]
    assert set(services) == {"postgres", "redis", "migrate", "web", "worker", "sweeper"}
    for name in ("migrate", "web", "worker", "sweeper"):
        monkeypatch.setattr(os, "environ", services[name]["environment"])
        refuse_unfit_environment()
