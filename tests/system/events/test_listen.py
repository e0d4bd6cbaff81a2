import subprocess

import pytest

from relayport.local.processes import free_port
from relayport_events.endpoints import create_endpoint, rotate_secret
from relayport_events.models import Attempt, Endpoint
from relayport_events.outbox import emit
from relayport_tenants.audit.changes import SYSTEM
from tests.fixtures.deployment import RELAYPORT, clean_environment, run_relayport


def test_the_listener_prints_what_it_verifies_and_what_it_refuses(shop, work):
    port = free_port()
    endpoint, secret = create_endpoint(SYSTEM, shop, url=f"http://127.0.0.1:{port}/")
    command = [*RELAYPORT, "events", "listen", "--port", str(port), "--secret", secret]
    with subprocess.Popen(
        command, env=clean_environment(), stdout=subprocess.PIPE, text=True
    ) as listener:
        try:
            assert endpoint.url in listener.stdout.readline()
            emit(shop, "parcels.sent", {"to": "上海\x9b"})
            work()
            line = listener.stdout.readline()
            assert line.startswith("verified {")
            assert r"上海\x9b" in line

            rotate_secret(SYSTEM, endpoint)
            Endpoint.objects.update(previous_secret_expires_at=None)
            emit(shop, "parcels.sent", {})
            work()
            assert listener.stdout.readline().startswith("REFUSED (No matching signature")
        finally:
            listener.terminate()
    assert [attempt.status_code for attempt in Attempt.objects.all()] == [204, 401]


@pytest.mark.parametrize(("secret", "cause"), [("whsec_", "base64"), ("whsec_YWJj", "in use")])
def test_a_bad_secret_or_a_busy_port_is_named(receiver, secret, cause):
    done = run_relayport("events", "listen", "--port", receiver.server_port, "--secret", secret)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
