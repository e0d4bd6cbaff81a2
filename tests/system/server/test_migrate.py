"""Two `migrate` at once, on an empty database."""

import subprocess
from contextlib import ExitStack

from relayport.local.data_dir import new_secrets
from relayport.local.processes import free_port
from tests.fixtures.deployment import RELAYPORT, START_SECONDS, clean_environment
from tests.fixtures.services import pgbouncer
from tests.fixtures.waiting import wait_until
from tests.system.clusters import scratch_cluster

# Stays in the middle of the run until it is let go. Its index waits for every older snapshot.
MIGRATION = """
import time
from pathlib import Path
from django.db import migrations

def pause(apps, editor):
    Path("paused").touch()
    while Path("paused").exists():
        time.sleep(0.05)

class Migration(migrations.Migration):
    atomic = False
    operations = [
        migrations.RunSQL("CREATE TABLE slow (n int)"),
        migrations.RunPython(pause),
        migrations.RunSQL("CREATE INDEX CONCURRENTLY ON slow (n)"),
    ]
"""


def test_the_second_waits_even_behind_pgbouncer(tmp_path):
    (tmp_path / "slow/migrations").mkdir(parents=True)
    (tmp_path / "slow/__init__.py").touch()
    (tmp_path / "slow/migrations/__init__.py").touch()
    (tmp_path / "slow/migrations/0001_initial.py").write_text(MIGRATION)
    with ExitStack() as stack:
        cluster = stack.enter_context(scratch_cluster())
        cluster.sql("ALTER DATABASE relayport SET default_transaction_isolation = serializable")
        settings = new_secrets() | {
            "DATABASE_URL": stack.enter_context(pgbouncer(cluster.url("relayport"), free_port())),
            "REDIS_URL": f"redis://127.0.0.1:{free_port()}",
            "RELAYPORT_PUBLIC_URL": "http://127.0.0.1",
            "RELAYPORT_APPS": "slow",
        }

        def start(name):
            with (tmp_path / name).open("w") as log:
                options = {"cwd": tmp_path, "env": clean_environment(**settings)}
                process = subprocess.Popen([*RELAYPORT, "migrate"], stdout=log, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def said():
            return (tmp_path / "one").read_text() + (tmp_path / "two").read_text()

        def one_waits():
            assert [process.poll() for process in both] == [None, None], said()
            return (tmp_path / "paused").exists() and "Waiting for another migrate" in said()

        both = [start("one"), start("two")]
        wait_until(one_waits, START_SECONDS)
        (tmp_path / "paused").unlink()
        assert [process.wait(START_SECONDS) for process in both] == [0, 0]
        assert said().count("Applying slow.0001_initial") == said().count("No migrations to") == 1
