"""A process that freezes while it holds a lock is taken over from, and can commit nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import psycopg
import pytest
from django.core.exceptions import ValidationError
from django.db import connection, transaction

from relayport_tenants.audit import sealing
from relayport_tenants.base import locks
from relayport_tenants.base.sweeping import APPLICATION_NAME, Sweep
from relayport_tenants.management.commands import sweeper
from relayport_tenants.models import Tenant
from relayport_tenants.sweeps import take_over_from_frozen_sweepers
from tests.fixtures.calls import in_thread
from tests.fixtures.waiting import wait_until
from tests.tenants.audit.logbook import exported, new_tenant, verify

pytestmark = pytest.mark.django_db(transaction=True)

# More than the sockets' buffers hold, so Postgres is left waiting to send the rest.
LARGE_ANSWER = b"SELECT repeat('x', 100000) FROM generate_series(1, 500)"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(locks, "FROZEN_AFTER", timedelta(seconds=1))


@contextmanager
def other_session(**options):
    session = psycopg.connect(**connection.get_connection_params() | options)
    try:
        yield session
    finally:
        session.close()


def is_free(tenant):
    with transaction.atomic():
        return bool(Tenant.objects.filter(pk=tenant.pk).select_for_update(skip_locked=True))


def test_a_holder_that_froze_while_an_answer_was_on_its_way_is_taken_over_from(impatient):
    tenant = new_tenant()
    with other_session() as frozen:
        frozen.execute("SELECT pg_advisory_xact_lock(%s)", [sealing.LOCK_KEY])
        frozen.pgconn.send_query(LARGE_ANSWER)
        assert verify(exported(tenant)).entries == 1


def test_a_second_sweeper_frees_the_rows_of_a_frozen_one_and_of_nobody_else(impatient):
    acme, globex = new_tenant(), new_tenant("globex")
    lock = "SELECT FROM relayport_tenants_tenant WHERE id = %s FOR UPDATE"
    with other_session() as host, other_session(application_name=APPLICATION_NAME) as frozen:
        host.execute(lock, [globex.pk])
        frozen.execute(lock, [acme.pk])
        frozen.pgconn.send_query(LARGE_ANSWER)
        wait_until(lambda: take_over_from_frozen_sweepers() or is_free(acme), 30)
        assert not is_free(globex)


def test_a_lone_sweeper_that_hangs_loses_its_locks_and_says_so(impatient, monkeypatch, caplog):
    monkeypatch.setattr(sweeper, "STALLED_SECONDS", 0.2)
    tenant = new_tenant()
    holding, stopping = threading.Event(), threading.Event()

    @transaction.atomic
    def rename():
        Tenant.objects.update(name="Renamed")
        holding.set()
        stopping.wait(60)

    with ThreadPoolExecutor(2) as pool:
        pool.submit(sweeper.repeat, Sweep("rename", timedelta(0), rename), stopping)
        pool.submit(sweeper.report_stalls, stopping)
        try:
            assert holding.wait(30)
            wait_until(lambda: is_free(tenant) and "rename has not finished" in caplog.text, 30)
        finally:
            stopping.set()
    assert Tenant.objects.get().name == "Acme"
    assert "idle-in-transaction timeout" in caplog.text


def test_of_25_waiting_exports_one_holds_a_connection_and_all_end_whole(monkeypatch):
    monkeypatch.setattr(locks, "FROZEN_AFTER", timedelta(minutes=5))
    monkeypatch.setattr(locks, "WAIT_SECONDS", 120)
    tenant, pooled = new_tenant(), {"min_size": 1, "max_size": 3, "timeout": 60}
    connection.close()
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "pool", pooled)
    try:
        with ThreadPoolExecutor(25) as threads:
            with other_session() as holder:
                holder.execute("SELECT pg_advisory_xact_lock(%s)", [sealing.LOCK_KEY])
                exports = [in_thread(threads, lambda: exported(tenant)) for _ in range(25)]

                def all_wait_and_two_connections_are_free():
                    pool = connection.pool.get_stats()
                    in_use = pool["pool_size"] - pool["pool_available"]
                    return pool.get("requests_num", 0) >= 26 and in_use == 1

                wait_until(all_wait_and_two_connections_are_free, 60)
                assert not any(export.done() for export in exports)
            assert all(verify(export.result(120)).entries for export in exports)
    finally:
        connection.close()
        connection.close_pool()


def test_a_holder_that_is_not_frozen_is_left_alone_and_the_export_says_why(monkeypatch, caplog):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 1)
    monkeypatch.setattr(locks, "REPORT_SECONDS", 0)
    tenant = new_tenant()
    with other_session() as holder:
        holder.execute("SELECT pg_advisory_xact_lock(%s)", [sealing.LOCK_KEY])
        with pytest.raises(ValidationError, match="The audit log is busy"):
            exported(tenant)
        holder.commit()
    assert "Still waiting for the sealing lock" in caplog.text
    assert verify(exported(tenant)).entries == 1
