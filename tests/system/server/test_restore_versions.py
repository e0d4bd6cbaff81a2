"""A backup is restored into a Postgres that can read it, whichever one `up` would prefer."""

import os
import subprocess
import tarfile

import psycopg
import pytest
from django.core.management import CommandError

from relayport.local import binaries
from relayport.local.backups import DUMP, SECRETS, restore
from relayport.local.data_dir import DataDir, write_json
from relayport.local.dump_header import pg_dump_major
from relayport.local.postgres import Postgres
from relayport.local.processes import free_port
from tests.fixtures.services import running

# The `embedded` extra has both.
OLDER, NEWER = 16, 18
PASSWORD = "sample-password"


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    with running(Postgres, free_port(), PASSWORD, durable=False, new_major=NEWER) as server:
        with psycopg.connect(server.url) as connection:
            connection.execute("CREATE TABLE notes AS SELECT 'kept' AS text")
        dump = [server.programs / "pg_dump", "--format=custom", "--file", folder / DUMP, server.url]
        subprocess.run(dump, check=True)
    write_json(folder / SECRETS, {"POSTGRES_PASSWORD": PASSWORD})
    with tarfile.open(folder / "backup.tar", "w") as archive:
        for name in (DUMP, SECRETS):
            archive.add(folder / name, name)
    return folder / "backup.tar"


def test_an_older_postgres_on_the_path_is_passed_over(backup, tmp_path, monkeypatch):
    older = binaries.postgres_folder(OLDER)
    monkeypatch.setenv("PATH", str(older), prepend=os.pathsep)
    assert binaries.postgres_folder() == older

    restore(backup, DataDir(tmp_path))

    server = Postgres(tmp_path, free_port(), PASSWORD, durable=False)
    try:
        server.start()
        with psycopg.connect(server.url) as connection:
            assert connection.info.server_version // 10_000 == NEWER
            assert connection.execute("TABLE notes").fetchall() == [("kept",)]
    finally:
        server.stop()


def test_with_none_new_enough_it_names_the_version(backup, tmp_path, monkeypatch):
    older = binaries.postgres_folder(OLDER)
    monkeypatch.setattr(binaries, "_postgres_folders", lambda: iter([older]))

    with pytest.raises(CommandError, match=f"needs Postgres {NEWER} or later"):
        restore(backup, DataDir(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["lock"]


def test_a_damaged_dump_has_no_version(backup, tmp_path):
    whole = backup.with_name(DUMP).read_bytes()
    assert pg_dump_major(backup.with_name(DUMP)) == NEWER
    for damaged in (b"", b"-- plain SQL", whole[:8], whole[:60], whole[:11] + b"\xff" * 2000):
        (tmp_path / DUMP).write_bytes(damaged)
        assert pg_dump_major(tmp_path / DUMP) is None
