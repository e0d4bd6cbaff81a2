import pytest
from django.conf import settings

from tests.fixtures.calls import demo_connector
from tests.fixtures.deployment import Deployment

IMPATIENT = {"RELAYPORT_JOB_LEASE_SECONDS": "5", "RELAYPORT_JOB_ATTEMPTS": "2"}


@pytest.fixture(scope="module")
def fragile():
    """A deployment of its own, since these tests kill its processes."""
    toolsets = [*settings.RELAYPORT_TOOLSETS, "tests.system.processes.host_limits"]
    with Deployment(env=IMPATIENT, toolsets=toolsets) as running:
        yield running


@pytest.fixture
def live(fragile):
    fragile.wait_until_ready()
    return demo_connector(fragile)
