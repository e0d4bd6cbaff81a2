"""For the `conftest.py` of toolsets that have no Django project of their own."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import django
import pytest
from django.conf import settings

from relayport.local.postgres import Postgres


def configure(*, toolsets: Sequence[str], apps: Sequence[str] = ()) -> None:
    """Set Django up as `relayport up` would with these RELAYPORT_TOOLSETS and RELAYPORT_APPS."""
    if not settings.configured:
        os.environ["DJANGO_SETTINGS_MODULE"] = "relayport.testing.settings"
        os.environ["RELAYPORT_TOOLSETS"] = ",".join(toolsets)
        os.environ["RELAYPORT_APPS"] = ",".join(apps)
        django.setup()
    elif not set(toolsets) <= set(getattr(settings, "RELAYPORT_TOOLSETS", ())):
        raise pytest.UsageError(
            f"Django is already set up without {', '.join(toolsets)}. Test one folder at a time, "
            "or name every toolset in one conftest.py above them."
        )


@pytest.fixture(scope="session")
def django_db_modify_db_settings() -> Iterator[None]:
    """A throwaway Postgres. pytest-django asks for this before it makes the test database."""
    address = settings.DATABASES["default"]
    with tempfile.TemporaryDirectory(prefix="relayport-test-") as folder:
        server = Postgres(Path(folder), int(address["PORT"]), address["PASSWORD"], durable=False)
        try:
            server.start()
            yield
        finally:
            server.stop()
