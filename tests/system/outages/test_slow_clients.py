"""Clients that send or read too slowly, against a real web process."""

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest

from relayport.management.commands.serve import IDLE_SECONDS
from tests.fixtures.waiting import wait_until

SECONDS = 2
PATHS = ["/t/acme/mcp", "/t/acme/tools/probes.echo", "/oauth/token", "/admin/login/", "/api/v1/x"]
HEAD = "POST {} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"


@pytest.fixture(scope="module")
def url(deployment):
    env = {"RELAYPORT_SLOW_CLIENT_SECONDS": str(SECONDS), "RELAYPORT_IDLE_CONNECTION_SECONDS": "20"}
    server, url = deployment.serve(env=env)
    yield url
    server.terminate()
    assert server.wait(60) == 0


@pytest.fixture(scope="module", autouse=True)
def bystanders(url):
    """An idle client and one that reads nothing. They wait while the other tests run."""
    with socket.socket() as idle, socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        for client in (idle, deaf):
            client.connect(("127.0.0.1", urlsplit(url).port))
        idle.sendall(HEALTH)
        deaf.sendall(HEALTH.replace(b"/healthz", b"/static/admin/js/vendor/jquery/jquery.js"))
        yield SimpleNamespace(idle=idle, deaf=deaf, since=time.monotonic())


@pytest.fixture
def dial(url):
    def connect(data):
        client = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port)))
        client.settimeout(15)
        client.sendall(data)
        return client

    with ExitStack() as stack:
        yield connect


def last_words(client):
    """All that the server sends until it closes the connection."""
    heard = b""
    with suppress(ConnectionResetError):
        while more := client.recv(2**16):
            heard += more
    return heard


@pytest.mark.parametrize(
    ("rest", "answer"),
    [
        ('Content-Length: 100\r\n\r\n{"half": ', b"HTTP/1.1 408"),
        ("Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n", b"HTTP/1.1 408"),
        ("Content-Le", b""),
    ],
    ids=["half a body", "chunked", "half the headers"],
)
def test_clients_that_stall_are_cut_off_and_others_are_served(deployment, url, dial, rest, answer):
    clients = [dial((HEAD.format(path) + rest).encode()) for path in PATHS * 28]

    assert deployment.call("probes.echo", url=url).status_code == 200
    assert deployment.http.get(f"{url}/readyz").status_code == 200
    assert {last_words(client)[:12] for client in clients} == {answer}


def test_a_byte_at_a_time_gains_nothing_and_an_idle_connection_stays(dial):
    idle, reused = dial(HEALTH), dial(HEALTH)
    assert b"200 OK" in idle.recv(1000) and b"200 OK" in reused.recv(1000)
    head = HEAD.format(PATHS[0]).encode()
    time.sleep(0.05)
    reused.sendall(head + b"X-Slow: ")
    dripping = {reused, dial(head + b"X-Slow: "), dial(head + b"Content-Length: 9000\r\n\r\n")}

    def drip():
        dripping.difference_update(select.select(dripping, [], [], 0)[0])
        for client in dripping:
            with suppress(OSError):
                client.sendall(b"x")
        return not dripping

    wait_until(drip, 15, 0.2)
    idle.sendall(HEALTH)
    assert b"200 OK" in idle.recv(1000)


def test_a_slow_upload_and_a_slow_call_are_not_cut_off(deployment, url):
    def upload():
        yield b'{"slug": "slow-line", "name": "Slow line sample"'
        for _ in range(16):
            time.sleep(SECONDS / 8)
            yield b" " * 20_000
        yield b"}"

    headers = {
        "Authorization": f"Bearer {deployment.demo['api_key']}",
        "Content-Type": "application/json",
    }
    with ThreadPoolExecutor() as pool:
        call = pool.submit(deployment.call, "slow.wait", {"seconds": 2 * SECONDS}, url=url)
        created = deployment.http.post(f"{url}/api/v1/tenants/", content=upload(), headers=headers)
    assert (created.status_code, call.result().status_code) == (201, 200)


def test_a_body_that_is_declared_too_large_is_refused_unread(dial):
    client = dial((HEAD.format("/admin/login/") + f"Content-Length: {2**27}\r\n\r\n").encode())
    assert b"at most 64 MB" in last_words(client)


def test_a_client_that_reads_nothing_is_cut_off(bystanders):
    def is_served():
        address = bystanders.deaf.getsockname()
        return any(
            each.raddr == address and each.status == psutil.CONN_ESTABLISHED
            for each in psutil.net_connections("tcp4")
        )

    # Before it would be closed as idle.
    wait_until(lambda: not is_served(), bystanders.since + 18 - time.monotonic(), 0.5)


def test_an_idle_connection_outlasts_a_load_balancers_and_is_then_closed(bystanders):
    assert IDLE_SECONDS.default > 60
    # The web server's own default is 30 s.
    bystanders.idle.settimeout(max(1, bystanders.since + 28 - time.monotonic()))
    assert b"200 OK" in last_words(bystanders.idle)
