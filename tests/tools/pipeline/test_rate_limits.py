"""Limits hold without Redis, count by the client's own address, and lock no rightful caller out."""

import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from django.db import OperationalError
from django.test import Client

from relayport.console.api import authentication
from relayport.console.staff.api_keys import issue_api_key, revoke_api_key
from relayport.local.processes import free_port
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base import rate_limits
from relayport_tenants.base.client_address import client_network
from relayport_tenants.base.errors import RateLimited
from relayport_tenants.credentials import lookups
from relayport_tenants.credentials.clients import create_client
from tests.fixtures.calls import TESTER
from tests.fixtures.console import make_staff
from tests.fixtures.waiting import wait_until

PASSWORD = "a sample passphrase"


@pytest.fixture
def redis_down(settings):
    settings.REDIS_URL = f"redis://:hidden-password@127.0.0.1:{free_port()}"


@pytest.fixture(params=["Redis", "no Redis"])
def behind_a_proxy(request, settings, db):
    settings.RELAYPORT_TRUSTED_PROXIES = 1
    if request.param == "no Redis":
        request.getfixturevalue("redis_down")


def granted(holder, limit, tries):
    for taken in range(tries):
        try:
            rate_limits.take_permit(holder, limit)
        except RateLimited:
            return taken
    return tries


@pytest.mark.parametrize(
    "url", ["redis://:hidden-password@127.0.0.1:{}", "amqp://guest:hidden-password@127.0.0.1:{}//"]
)
def test_without_redis_a_process_limits_by_itself_and_says_so_once(acme, settings, caplog, url):
    settings.REDIS_URL = url.format(free_port())
    limited = acme.with_token(rate_limit_per_minute=2)
    answers = [limited.call("probes.echo") for _ in range(4)]
    assert [answer.status for answer in answers] == [200, 200, 429, 429]
    assert 1 <= int(answers[-1].headers["Retry-After"]) <= 60
    assert sum("by itself" in line for line in caplog.messages) == 1
    assert "hidden-password" not in caplog.text


def test_a_process_counts_exactly_across_threads(redis_down):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: granted("threads", 100, 50), range(8))) == 100
    assert granted("high", 10_007, 20_000) in range(9_900, 10_008)


def test_a_local_window_ends(redis_down, monkeypatch):
    monkeypatch.setattr(rate_limits, "WINDOW_SECONDS", 1)
    assert granted("brief", 1, 2) == 1
    wait_until(lambda: granted("brief", 1, 1))


@pytest.mark.parametrize(
    ("proxies", "forwarded", "counted"),
    [
        (0, "203.0.113.9", "192.0.2.1"),
        (1, "203.0.113.9", "203.0.113.9"),
        (1, "198.51.100.7, 203.0.113.9", "203.0.113.9"),
        (2, "198.51.100.7, 203.0.113.9, 192.0.2.50", "203.0.113.9"),
        (2, "203.0.113.9", "192.0.2.1"),
        (1, "", "192.0.2.1"),
        (1, "203.0.113.9, nonsense", "192.0.2.1"),
        (1, "203.0.113.9:50123", "203.0.113.9"),
        (1, "::ffff:203.0.113.9", "203.0.113.9"),
        (1, "[2001:db8::1:2]:443", "2001:db8::/64"),
        (1, "2001:db8::3%zone", "2001:db8::/64"),
    ],
)
def test_only_what_trusted_proxies_wrote_is_believed(rf, settings, proxies, forwarded, counted):
    settings.RELAYPORT_TRUSTED_PROXIES = proxies
    request = rf.get("/", REMOTE_ADDR="192.0.2.1", HTTP_X_FORWARDED_FOR=forwarded)
    assert client_network(request) == counted


def test_a_strangers_guesses_do_not_lock_an_oauth_client_out(behind_a_proxy, acme, client):
    issued = create_client(TESTER, acme.tenant, name="OrgRelay", scopes=["read"])

    def ask(secret, forwarded):
        form = {"client_id": issued.client.client_id, "client_secret": secret}
        return client.post(
            "/oauth/token",
            urlencode(form | {"grant_type": "client_credentials"}),
            "application/x-www-form-urlencoded",
            HTTP_X_FORWARDED_FOR=forwarded,
        ).status_code

    guesses = [ask("guess", f"198.51.100.{n}, 203.0.113.9") for n in range(61)]
    assert guesses == [401] * 60 + [429]
    assert ask("guess", "203.0.113.10") == 401
    assert ask(issued.secret, "203.0.113.10") == ask(issued.secret, "203.0.113.9") == 200


def test_wrong_api_keys_get_429_while_a_valid_one_works(behind_a_proxy, client, settings):
    settings.RELAYPORT_API_REFUSALS_PER_MINUTE = 2
    issued = issue_api_key(TESTER, name="Sample", role="admin")

    def ask(secret, address="203.0.113.9"):
        headers = {"Authorization": f"Bearer {secret}", "X-Forwarded-For": address}
        return client.get("/api/v1/tenants/", headers=headers)

    answers = [ask(f"rpk_{n}") for n in range(3)]
    assert [answer.status_code for answer in answers] == [401, 401, 429]
    assert answers[-1].json()["error"]["code"] == "rate_limited"
    assert 1 < int(answers[-1].headers["Retry-After"]) <= 60
    assert ask(issued.secret).status_code == 200
    revoke_api_key(TESTER, issued.key)
    assert ask(issued.secret, "203.0.113.10").status_code == 401


def test_a_secret_that_was_right_does_not_queue_behind_unproven_ones(monkeypatch):
    assert lookups.check_credential("right", lambda: "found") == "found"
    monkeypatch.setattr(lookups, "_unverified_lookups", threading.Semaphore(0))
    monkeypatch.setattr(lookups, "WAIT_SECONDS", 0)
    assert lookups.check_credential("right", lambda: "found") == "found"
    with pytest.raises(RateLimited):
        lookups.check_credential("another", lambda: "found")


def test_the_api_answers_503_while_postgres_is_away(client, db, monkeypatch):
    def fail(secret):
        raise OperationalError("the connection is lost")

    monkeypatch.setattr(authentication, "find_live_key", fail)
    answer = client.get("/api/v1/tenants/", headers={"Authorization": "Bearer rpk_any"})
    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "unavailable")


def signs_in(browser, name, password, forwarded="203.0.113.9"):
    form = {"username": name, "password": password}
    return browser.post("/admin/login/", form, HTTP_X_FORWARDED_FOR=forwarded).status_code == 302


def test_sign_in_counts_by_the_same_address(behind_a_proxy):
    make_staff(username="lin", password=PASSWORD)
    for n in range(20):
        signs_in(Client(), f"name-{n}", "guess", f"198.51.100.{n}, 203.0.113.9")
    assert not signs_in(Client(), "lin", PASSWORD)
    assert signs_in(Client(), "lin", PASSWORD, "203.0.113.10")
    assert "203.0.113.10" in str(AuditEntry.objects.filter(tool="staff.sign_in").values().get())


def test_a_stranger_cannot_lock_staff_out_of_their_own_browser(db):
    own, colleagues = Client(), Client()
    for browser, name in ((own, "lin"), (colleagues, "sam")):
        make_staff(username=name, password=PASSWORD)
        assert signs_in(browser, name, PASSWORD)
        del browser.cookies["sessionid"]
    for _ in range(5):
        signs_in(Client(), "lin", "guess")
    assert not signs_in(colleagues, "lin", PASSWORD)
    assert signs_in(own, "lin", PASSWORD)

    del own.cookies["sessionid"]
    for _ in range(5):
        signs_in(own, "lin", "guess")
    assert not signs_in(own, "lin", PASSWORD)
