"""The `relayport` fixture. pytest loads this into every project, so it must not need Django."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from relayport.testing.kit import Kit


@pytest.fixture
def relayport(db: None) -> "Kit":
    """Makes tenants whose tools a test can call: `relayport.tenant("acme").call(...)`."""
    from relayport.testing.kit import Kit  # noqa: PLC0415  (it needs the models)

    return Kit()
