"""The `relayport` fixture. pytest loads this into every project, so it must not need Django."""

from importlib import import_module
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from relayport.testing.kit import Kit


@pytest.fixture
def relayport(db: None) -> "Kit":
    """Makes tenants whose tools a test can call: `relayport.tenant("acme").call(...)`."""
    return import_module("relayport.testing.kit").Kit()
