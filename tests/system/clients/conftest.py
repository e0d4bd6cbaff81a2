import pytest

from tests.fixtures.calls import Connector

# The deployment's other toolsets fail on purpose, and run any SQL that they are given.
ADD_TENANT = """
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import switch_tools
from tests.fixtures.calls import TESTER, make_connector

added = make_connector("clients", timezone="Asia/Shanghai")
erp = ("customers.", "inventory.", "jobs.", "orders.", "products.", "reports.")
others = [name for name in registry.python_tools() if not name.startswith(erp)]
switch_tools(TESTER, [added.tenant], others, enabled=False)
print(added.with_token(rate_limit_per_minute=1_000_000).token)
"""


@pytest.fixture(scope="session")
def erp(deployment):
    """A tenant on the real web server, with the sample ERP's tools alone."""
    token = deployment.run("shell", "--no-imports", "-c", ADD_TENANT).stdout.split()[-1]
    return Connector("clients", token, url=deployment.url)
