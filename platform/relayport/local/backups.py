"""One file that holds a whole one-machine deployment: the database and the keys that open it."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
from django.core.management import CommandError
from django.utils.translation import gettext as _

from relayport.local.addresses import DATABASE, USER
from relayport.local.binaries import installed_postgres_majors
from relayport.local.data_dir import DataDir, private_draft, read_json, write_json
from relayport.local.dump_header import pg_dump_major
from relayport.local.environment import is_local_service, port_and_password
from relayport.local.locking import AlreadyRunning, locked
from relayport.local.postgres import Postgres
from relayport.local.processes import LOOPBACK, free_port
from relayport.local.supervisor import Supervisor
from relayport_tenants.isolation.roles import SHARED_TOOL_ROLE, Roles
from relayport_tools.recovery.restoring import RESTORED_MARK

DUMP, SECRETS, DEMO = "database.dump", "secrets.json", "demo.json"
# These may have come from the environment, or be missing from the generated ones.
KEYS_IN_FORCE = (
    "SECRET_KEY",
    "RELAYPORT_ENCRYPTION_KEYS",
    "RELAYPORT_AUDIT_KEY",
    "RELAYPORT_AUDIT_RETIRED_KEYS",
)


def back_up(data_dir: DataDir, target: Path) -> None:
    """One consistent snapshot, whether `up` is running or not."""
    environment = data_dir.recorded_environment()
    if not is_local_service(environment["DATABASE_URL"], data_dir):
        raise CommandError(
            _(
                "This deployment uses a Postgres of yours. Back that up with pg_dump, "
                "and keep a copy of %(file)s."
            )
            % {"file": data_dir.secrets_file}
        )
    keys = {name: environment[name] for name in KEYS_IN_FORCE if name in environment}
    with private_draft(target) as draft, tempfile.TemporaryDirectory(dir=target.parent) as name:
        parts = Path(name)
        write_json(parts / SECRETS, read_json(data_dir.secrets_file) | keys)
        if data_dir.demo_file.exists():
            shutil.copy(data_dir.demo_file, parts / DEMO)
        with _reachable(data_dir, environment["DATABASE_URL"]) as postgres:
            _run_client(postgres, "pg_dump", "--format=custom", f"--file={parts / DUMP}")
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for part in sorted(parts.iterdir(), reverse=True):
                    archive.add(part, part.name)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def restore(source: Path, data_dir: DataDir) -> None:
    """Restore a backup into an empty folder, which is left empty if anything goes wrong."""
    if any(path != data_dir.lock_file for path in data_dir.path.glob("*")):
        raise CommandError(
            _("%(folder)s is not empty. Restore into a new folder, with --data-dir.")
            % {"folder": data_dir.path}
        )
    data_dir.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(data_dir), tempfile.TemporaryDirectory(dir=data_dir.path) as name:
        staging = Path(name)
        secrets = _unpack(source, staging)
        major = _postgres_for(staging / DUMP, source)
        postgres = Postgres(staging, free_port(), secrets["POSTGRES_PASSWORD"], new_major=major)
        with Supervisor() as supervisor:
            supervisor.start(postgres)
            with psycopg.connect(postgres.url) as connection:
                # Policies and grants name one of these, but a dump holds no roles.
                for role in (Roles(DATABASE, USER).tool, SHARED_TOOL_ROLE):
                    connection.execute(f"CREATE ROLE {role} NOLOGIN")
            _run_client(postgres, "pg_restore", "--single-transaction", str(staging / DUMP))
            with psycopg.connect(postgres.url) as connection:
                # The dump may be of an earlier release, so only a marker is left here. `migrate`
                # sees it and holds the writes that may have run since the backup.
                connection.execute(f"CREATE TABLE IF NOT EXISTS {RESTORED_MARK} ()")
            _run_client(postgres, "vacuumdb", "--analyze-only")
        postgres.data.rename(data_dir.path / postgres.data.name)
        if (staging / DEMO).exists():
            write_json(data_dir.demo_file, read_json(staging / DEMO))
        write_json(data_dir.secrets_file, secrets)


def _unpack(source: Path, folder: Path) -> dict[str, str]:
    """Extract only the expected files, so an archive cannot write elsewhere.

    Returns the secrets.
    """
    try:
        with tarfile.open(source) as archive:
            for member in archive:
                if member.isfile() and member.name in (DUMP, SECRETS, DEMO):
                    archive.makefile(member, folder / member.name)
    except (tarfile.TarError, EOFError):
        pass
    else:
        if (folder / DUMP).exists() and (folder / SECRETS).exists():
            return read_json(folder / SECRETS)
    raise _not_a_backup(source)


def _not_a_backup(source: Path) -> CommandError:
    return CommandError(
        _("%(file)s was not written by `relayport backup`, or is cut short.") % {"file": source}
    )


def _postgres_for(dump: Path, source: Path) -> int:
    """The first version, in the order that `up` prefers, that is no older than the dump."""
    needed = pg_dump_major(dump)
    if needed is None:
        raise _not_a_backup(source)
    for major in installed_postgres_majors():
        if major >= needed:
            return major
    raise CommandError(
        _("%(file)s needs Postgres %(version)d or later, which was not found. Install it.")
        % {"file": source, "version": needed}
    )


@contextmanager
def _reachable(data_dir: DataDir, url: str) -> Iterator[Postgres]:
    """The Postgres of a running `up`, or else one that is started just for this block."""
    port, password = port_and_password(url)
    with ExitStack() as stack:
        postgres = Postgres(data_dir.path, port, password)
        with suppress(AlreadyRunning):
            stack.enter_context(locked(data_dir))
            postgres = Postgres(data_dir.path, free_port(), password)
            stack.enter_context(Supervisor(data_dir.processes_file)).start(postgres)
        yield postgres


def _run_client(postgres: Postgres, program: str, *arguments: str) -> None:
    address = [f"--host={LOOPBACK}", f"--port={postgres.port}", f"--username={USER}"]
    done = subprocess.run(
        [str(postgres.programs / program), *address, f"--dbname={DATABASE}", *arguments],
        env={"PGPASSWORD": postgres.password},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CommandError(done.stderr.strip())
