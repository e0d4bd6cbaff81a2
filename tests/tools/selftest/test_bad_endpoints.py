"""Whatever answers, or does not, the run ends in a report."""

import itertools
import json
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relayport_tools.selftest.run import UsageError, run_selftest
from relayport_tools.selftest.wire import Limits
from tests.tools.selftest.connector import TOKEN, Connector, Refusal
from tests.tools.selftest.running import examine, having, raising

OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"


@contextmanager
def raw_server(first, then=b"", pause=0.02):
    """Sends `first` to each caller, and `then` over and over until the test ends."""
    done = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.request.recv(65536)
                self.request.sendall(first)
                while not done.wait(pause):
                    self.request.sendall(then)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        finally:
            done.set()
            server.shutdown()


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("first", "then", "cause"),
    [
        (b"", b"", "no answer within"),
        (OK + b"X-Slow: ", b"a", "no answer within"),
        (OK + b"\r\n", b" ", "no answer within"),
        (OK + b"Content-Type: text/event-stream\r\n\r\n", b": ping\n\n", "no answer within"),
        (OK + b"\r\n", b" " * 60_000, "more than 50000 bytes"),
        (b"\x00\xffnot http\r\n\r\n", b"", "no usable answer"),
        (OK + b"Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\nnope", b"", "no usable answer"),
        (OK + b"Content-Type: text/html\r\nContent-Length: 6\r\n\r\n<html>", b"", "text/html"),
        (OK + b"Content-Length: 4000\r\n\r\n" + b"[" * 2000 + b"]" * 2000, b"", "not JSON"),
    ],
    ids=["silent", "headers", "body", "stream", "flood", "garbage", "gzip", "html", "deep"],
)
def test_a_bad_server_fails_the_connection_check(first, then, cause):
    limits = Limits(call_seconds=0.3 if "within" in cause else 5, reply_bytes=50_000)
    with raw_server(first, then) as url:
        report = run_selftest(url, TOKEN, limits=limits)

    assert list(having(report, "fail")) == ["connection"]
    assert cause in having(report, "fail")["connection"][0]


def test_a_closed_port_fails_the_connection_check():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        report = run_selftest(f"http://127.0.0.1:{reserved.getsockname()[1]}", TOKEN)

    assert "refused" in having(report, "fail")["connection"][0]
    assert having(report, "pass") == {}


@pytest.mark.parametrize("location", ["/elsewhere", "http://[bad"])
def test_a_redirect_at_the_door_is_named_and_not_followed(location):
    paths = []

    def redirect(request):
        paths.append(request.url.path)
        return httpx2.Response(308, headers={"Location": location})

    report = run_selftest("http://127.0.0.1/x?a=1", TOKEN, transport=httpx2.MockTransport(redirect))

    assert list(having(report, "fail")) == ["connection", "redirects"]
    assert paths == ["/x", "/x/manifest"]


def test_an_event_stream_may_stay_open_after_its_answer():
    inner = httpx2.WSGITransport(connector := Connector())
    connector.event_stream = True

    def never_ending(request):
        answer = inner.handle_request(request)
        endless = "event-stream" in answer.headers["content-type"]
        chunks = itertools.chain(
            [answer.read()], itertools.repeat(b": ping\n\n") if endless else ()
        )
        return httpx2.Response(answer.status_code, headers=answer.headers, content=chunks)

    assert examine(connector, "mcp", transport=httpx2.MockTransport(never_ending)).ok


def test_a_connector_that_dies_is_left_alone():
    connector = Connector()
    connector.call = raising(httpx2.ReadError("gone"))
    connector.authorized = lambda header: True

    report = examine(connector, "rest")

    assert "in a row" in having(report, "fail")["connection"][0]


def test_a_run_has_a_deadline():
    connector = Connector()
    connector.orders_search = lambda **arguments: time.sleep(0.5)

    report = examine(connector, "rest", limits=Limits(run_seconds=0.5))

    assert "Stopped early" in having(report, "fail")["connection"][0]
    assert connector.on_hand == 10


def test_a_list_of_tools_that_never_ends_fails():
    connector = Connector()
    answer, pages = connector.answer_mcp, itertools.count(1)
    connector.answer_mcp = lambda method, params: (
        {"result": {"tools": [], "nextCursor": str(next(pages))}}
        if method == "tools/list"
        else answer(method, params)
    )

    assert list(having(examine(connector, "mcp"), "fail")) == ["tools/list"]


def test_quoted_text_has_no_token_and_no_control_characters():
    connector = Connector()
    message = "\x1b[2J\n" + "x" * 230 + TOKEN * 10
    connector.orders_search = raising(Refusal("internal_error", message))

    report = run_selftest(
        f"http://127.0.0.1/api?key={TOKEN}", TOKEN, transport=httpx2.WSGITransport(connector)
    )

    shown = json.dumps(report.as_json()) + report.as_table(100, lambda status, text: text)
    assert "xxx***" in shown
    assert TOKEN[:8] not in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("127.0.0.1/mcp", TOKEN),
        ("ftp://127.0.0.1/", TOKEN),
        ("http://", TOKEN),
        ("http://127.0.0.1:99999/", TOKEN),
        ("http://127.0.0.1:port/", TOKEN),
        ("http://user:password@127.0.0.1/", TOKEN),
        ("http://127.0.0.1/api/tools/orders.purge", TOKEN),
        ("http://127.0.0.1/", f"Bearer {TOKEN}"),
        ("http://127.0.0.1/", "é"),
        ("http://127.0.0.1/", ""),
    ],
)
def test_an_unusable_url_or_token_sends_nothing(url, token):
    with pytest.raises(UsageError) as refused:
        run_selftest(url, token, transport=httpx2.MockTransport(raising(AssertionError())))

    assert TOKEN not in str(refused.value)


JUNK = st.sampled_from(
    [None, True, False, 0, -1, 1e300, "", "é\x00", "read", [], [[]], [None], {}, {"a": {}}]
)


def places(value):
    keys = value if isinstance(value, dict) else range(min(3, len(value)))
    for key in list(keys):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=100)
@given(st.sampled_from(["mcp", "rest"]), st.randoms(use_true_random=False), JUNK)
def test_junk_anywhere_in_an_answer_gives_a_report(over, random, junk):
    inner = httpx2.WSGITransport(connector := Connector())

    def spoiled(value):
        value = json.loads(json.dumps(value))
        if random.random() < 0.5:
            holder, key = random.choice(list(places(value)))
            holder[key] = junk
        return value

    def spoiling(request):
        try:
            answer = inner.handle_request(request)
        except (KeyError, TypeError, ValueError):  # Our junk, sent back to the connector.
            return httpx2.Response(500)
        body = spoiled(answer.json()) if answer.read() else None
        return httpx2.Response(answer.status_code, json=body)

    connector.published_manifest = lambda: spoiled(connector.manifest)

    report = examine(connector, over, transport=httpx2.MockTransport(spoiling), write=False)

    assert json.loads(json.dumps(report.as_json()))["checks"]
    assert connector.on_hand == 10
