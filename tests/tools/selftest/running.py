import httpx2

from relayport_tools.selftest.run import run_selftest
from tests.tools.selftest.connector import TOKEN

SAMPLES = {"inventory.adjust": {"sku": "TEST-1", "delta": 1, "reason": "selftest"}}
SAMPLE_OPTION = 'inventory.adjust={"sku":"TEST-1","delta":1,"reason":"selftest"}'


def examine(connector, over, **options):
    """Runs the whole self-test on a WSGI connector, in process."""
    path = connector.mcp_path if over == "mcp" else connector.rest_base
    options = {
        "write": True,
        "samples": SAMPLES,
        "transport": httpx2.WSGITransport(connector),
        **options,
    }
    return run_selftest(f"http://127.0.0.1{path}", TOKEN, **options)


def having(report, status):
    return {check.name: check.details for check in report.checks if check.status == status}


def raising(error):
    def method(*args, **kwargs):
        raise error

    return method
