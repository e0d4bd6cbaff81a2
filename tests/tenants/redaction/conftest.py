import pytest

from tests.fixtures.calls import make_connector


@pytest.fixture
def acme(db, settings):
    settings.RELAYPORT_TOOLSETS = ["tests.tenants.redaction.vault"]
    return make_connector("acme", erp_data=False)
