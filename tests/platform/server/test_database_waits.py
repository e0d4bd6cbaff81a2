"""Waits for Postgres end when it is silent, and only then."""

import time
from contextlib import ExitStack, closing

import pytest
from django.db import OperationalError, connection, connections
from django.db.utils import load_backend

from relayport_tenants.base.database import is_connection_error
from relayport_tenants.base.database_waits import bounded_waits
from tests.fixtures.relay import Relay
from tests.fixtures.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)

OURS, STOCK = "relayport.server.database", "django.db.backends.postgresql"


@pytest.fixture
def relay(settings):
    settings.RELAYPORT_DATABASE_SILENCE_SECONDS = 1.5
    with closing(Relay(int(connection.settings_dict["PORT"]))) as running:
        yield running


@pytest.fixture
def connect(relay):
    """Makes a connection through the relay the default one."""
    usual = connections["default"]

    def through(engine=OURS, **changes):
        changes = {"PORT": relay.port, "OPTIONS": {}, **changes}
        db = load_backend(engine).DatabaseWrapper(usual.settings_dict | changes)
        connections["default"] = stack.enter_context(closing(db))
        db.ensure_connection()
        return db

    with ExitStack() as stack:
        yield through
    connections["default"] = usual


def run(db, query):
    with db.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


@pytest.mark.parametrize("is_down", [False, True], ids=["failover", "no server"])
def test_a_silent_connection_is_given_up(relay, connect, caplog, is_down):
    db = connect()
    relay.silence_open_connections()
    relay.is_down = is_down
    with pytest.raises(OperationalError) as raised:
        run(db, "SELECT 1")
    assert is_connection_error(raised.value)
    assert "Postgres has not answered for 1.5 s" in caplog.text


def test_a_statement_may_take_longer_than_the_silence(connect):
    assert run(connect(), "SELECT 1 FROM pg_sleep(3)") == 1


def test_the_locks_of_an_abandoned_session_are_freed(relay, connect):
    db = connect()
    run(db, "SELECT pg_advisory_lock(10)")
    relay.silence_open_connections()
    with pytest.raises(OperationalError):
        run(db, "SELECT 1")
    other = connect()
    wait_until(lambda: run(other, "SELECT pg_try_advisory_xact_lock(10)"), 20)


def test_a_hosts_stock_backend_keeps_a_deadline(relay, connect, settings):
    settings.RELAYPORT_DATABASE_SILENCE_SECONDS = 60
    db = connect(STOCK)
    relay.silence_open_connections()
    relay.is_down = True
    with bounded_waits(time.monotonic()):
        with pytest.raises(OperationalError, match="by the deadline"):
            run(db, "SELECT 1")
        db.close()
        with pytest.raises(OperationalError, match="timeout"):
            run(db, "SELECT 1")
    assert db.settings_dict["OPTIONS"] == {}


def test_a_hosts_own_query_is_left_alone_after_a_call(connect):
    db = connect(STOCK)
    with bounded_waits(time.monotonic()):
        run(db, "SELECT 1")
    assert run(db, "SELECT 1 FROM pg_sleep(1.5)") == 1
