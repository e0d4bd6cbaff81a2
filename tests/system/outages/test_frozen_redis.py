import signal

from relayport.local.processes import free_port
from relayport.local.redis import Redis
from relayport_tenants.base import rate_limits, redis_client
from tests.fixtures.services import running
from tests.fixtures.waiting import wait_until
from tests.tools.pipeline.test_rate_limits import granted


def test_a_frozen_redis_holds_up_one_call_and_is_used_again_once_it_thaws(settings, monkeypatch):
    monkeypatch.setattr(rate_limits, "PROBE_EVERY_SECONDS", 0)
    with running(Redis, free_port(), "password") as server:
        settings.REDIS_URL = f"{server.url}?socket_timeout=600"
        server.process.send_signal(signal.SIGSTOP)
        try:
            assert granted("frozen", 2_000, 3_000) == 2_000
        finally:
            server.process.send_signal(signal.SIGCONT)
        with redis_client.connect(server.url, 10) as client:
            wait_until(lambda: granted("thawed", 9_000, 1) and client.keys("*thawed*"), 30)
