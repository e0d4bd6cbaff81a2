import pytest

from tests.fixtures.calls import make_connector
from tests.platform.sdk.conftest import desk  # noqa: F401


@pytest.fixture
def acme(db, settings):
    settings.RELAYPORT_TOOLSETS = ["tests.tools.numbers.tools"]
    return make_connector("acme", erp_data=False)
