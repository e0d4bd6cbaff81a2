"""The folder that holds a one-machine deployment. Read before Django has settings."""

import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

DATA_DIR_VARIABLE = "RELAYPORT_DATA_DIR"


def new_secrets() -> dict[str, str]:
    return {
        "SECRET_KEY": secrets.token_urlsafe(50),
        "RELAYPORT_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
        "RELAYPORT_AUDIT_KEY": Fernet.generate_key().decode(),
        "RELAYPORT_METRICS_TOKEN": secrets.token_hex(24),
        "POSTGRES_PASSWORD": secrets.token_hex(24),
        "REDIS_PASSWORD": secrets.token_hex(24),
    }


@contextmanager
def private_draft(target: Path) -> Iterator[Path]:
    """A file beside `target` that only its owner may read; gone afterwards unless moved."""
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def write_json(target: Path, value: Any, *, overwrite: bool = True) -> None:
    """Readers see the old file or the new one, never a part."""
    with private_draft(target) as draft:
        with draft.open("w") as file:
            json.dump(value, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            draft.replace(target)
        else:
            with suppress(FileExistsError):
                target.hardlink_to(draft)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"Cannot read {path}: {error}") from error


class DataDir:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.secrets_file = self.path / "secrets.json"
        # What the last `up` ran with, so that other commands run with the same.
        self.environment_file = self.path / "environment.json"
        self.processes_file = self.path / "processes.json"
        self.demo_file = self.path / "demo.json"
        self.lock_file = self.path / "lock"

    @classmethod
    def default(cls) -> "DataDir":
        return cls(os.environ.get(DATA_DIR_VARIABLE) or ".relayport")

    @property
    def in_use(self) -> bool:
        return self.environment_file.exists()

    def create(self, generated: dict[str, str]) -> None:
        """Make the folder and store the secrets, unless it already has some."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.secrets_file.exists():
                return
            if (self.path / "postgres").exists():
                raise ImproperlyConfigured(
                    f"{self.secrets_file} is missing, and the data beside it cannot be read "
                    "without it. Put it back, or restore a backup into another folder."
                )
            write_json(self.secrets_file, generated, overwrite=False)
        except OSError as error:
            raise ImproperlyConfigured(f"Cannot keep data in {self.path}: {error}") from error

    def recorded_environment(self) -> dict[str, str]:
        if not self.in_use:
            raise ImproperlyConfigured(
                f"{self.path} holds no deployment yet. Run `relayport up` there first, "
                f"or point {DATA_DIR_VARIABLE} at the right folder."
            )
        return read_json(self.environment_file)
