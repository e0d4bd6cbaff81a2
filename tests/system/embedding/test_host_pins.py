"""A plain install resolves beside a product's own pins, and works without the `server` extra."""

import json
import subprocess
from pathlib import Path

import pytest

from relayport import server_extra
from tests.fixtures.deployment import clean_environment, run_relayport
from tests.fixtures.installs import uv, wheel
from tests.fixtures.programs import python_program
from tests.system.clusters import scratch_cluster

HOST = Path(__file__).with_name("smallest_host.py")
# By Django's version: the Python, and what else the product has pinned.
PRODUCTS = {
    "5.2": (
        "3.11",
        ["whitenoise==6.9.0", "psycopg[binary]==3.2.9", "djangorestframework==3.16.1"],
    ),
    "6.0": ("3.12", ["psycopg[binary]"]),
    "6.1": ("3.13", ["psycopg[binary]", "pydantic==2.13.4"]),
}


@pytest.fixture(scope="module")
def cluster():
    with scratch_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Gives the `bin` of a product's environment."""
    folder = tmp_path_factory.mktemp("pins")
    requirement = f"relayport @ {wheel(folder)}"

    def programs(django):
        (python, pins), venv = PRODUCTS[django], folder / django
        if not venv.exists():
            uv("venv", "--no-project", "--python", python_program(python), venv)
            pins = [f"django=={django}.*", *pins]
            uv("pip", "install", "--python", venv, "--no-compile", requirement, *pins)
        return venv / "bin"

    return programs


@pytest.mark.parametrize("django", PRODUCTS)
def test_a_product_keeps_its_pins_and_serves_a_write(django, installed, cluster):
    database = f"django_{django.replace('.', '_')}"
    cluster.sql(f"CREATE DATABASE {database}")

    done = subprocess.run(
        [installed(django) / "python", "-I", HOST, cluster.url(database)],
        env=clean_environment(),
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout.splitlines()[-1])
    assert report["django"].startswith(django)
    assert set(server_extra.MODULES) - set(report["missing"]) <= {"whitenoise"}
    first, again = report["answers"]
    assert first.get("ok") and first == again, first
    assert cluster.sql("SELECT text FROM relayport_erp_customernote", database) == [
        ("Called back",)
    ]
    assert report["console"] == 200


@pytest.mark.parametrize("arguments", [["up"], ["migrate"], ["backup", "backup.tar"]])
def test_a_command_that_lacks_the_extra_names_it(arguments, installed, tmp_path):
    done = run_relayport(*arguments, command=[installed("6.1") / "relayport"], cwd=tmp_path)

    assert done.returncode == 1
    assert "relayport[server]" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_command_that_needs_no_server_runs_without_the_extra(installed, tmp_path):
    command = [installed("6.1") / "relayport"]

    assert run_relayport("new", "tasks", command=command, cwd=tmp_path).returncode == 0
    assert (tmp_path / "tasks" / "tools.py").exists()
