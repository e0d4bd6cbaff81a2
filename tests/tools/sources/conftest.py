import pytest

from tests.tools.sources.shop import connect, import_shop


@pytest.fixture
def source(db, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    return import_shop().source


@pytest.fixture
def upstream(acme, source, receiver):
    """The receiver, as acme's shop."""
    receiver.connection = connect(acme, source, receiver.url)
    return receiver
