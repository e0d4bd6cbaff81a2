"""Deleting a tenant destroys nothing that its export lacks."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from relayport.console.offboarding import deletion
from relayport.console.offboarding.archive import export_tenant_data
from relayport_erp.models import Product
from relayport_events.models import Event
from relayport_tenants.models import Tenant
from relayport_tenants.tenants import update_tenant
from relayport_tools.jobs.ending import cancel
from relayport_tools.jobs.models import Job
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write
from tests.fixtures.calls import TESTER, in_thread
from tests.fixtures.waiting import wait_until
from tests.tenants.audit import logbook

ADJUST = {"sku": "TEST-1", "delta": -1, "reason": "count"}
STALE = "has not been exported since it last changed"


def suspend(tenant):
    update_tenant(TESTER, tenant, status="suspended")


def export(tenant):
    list(export_tenant_data(TESTER, tenant))


def delete(tenant):
    deletion.delete_tenant(TESTER, tenant, confirm=tenant.slug)


def queue_job(tenant):
    return Job.objects.create(tenant=tenant, call_id=uuid4(), tool="orders.import", access="write")


def unknown_write(tenant):
    return IdempotencyKey.objects.create(tenant=tenant, call_id=uuid4(), key="k", status="unknown")


def rename_products(tenant):
    Product.objects.filter(tenant=tenant).update(name=F("sku"))


CHANGES = {
    "a job ends": lambda tenant: cancel(tenant.jobs.get()),
    "a call commits": logbook.log_write,
    "an outside write is lost": lambda tenant: logbook.log_write(tenant, outcome="upstream_error"),
    "a write is settled": lambda tenant: settle_write(
        TESTER, IdempotencyKey.objects.get(), carried_out=True
    ),
    "the vendor's own code writes": rename_products,
    "an event is emitted": lambda tenant: Event.objects.create(tenant=tenant, public_id="evt_1"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_export_began_makes_it_stale(acme, change):
    tenant = acme.tenant
    queue_job(tenant)
    unknown_write(tenant)
    suspend(tenant)
    download = export_tenant_data(TESTER, tenant)
    next(download)
    CHANGES[change](tenant)
    list(download)

    assert deletion.final_export_time(tenant) is None
    with pytest.raises(ValidationError, match=STALE):
        delete(tenant)
    export(tenant)
    delete(tenant)
    assert not Tenant.objects.exists()


def test_waiting_jobs_refused_calls_retention_and_other_tenants_hold_nothing_up(acme, globex):
    tenant = acme.tenant
    acme.call("inventory.adjust", ADJUST, key="k1")
    Event.objects.update(created_at=timezone.now() - timedelta(days=40))
    queue_job(tenant)
    suspend(tenant)
    export(tenant)

    assert acme.call("inventory.adjust", ADJUST, key="k2").code == "forbidden"
    IdempotencyKey.objects.all().delete()
    Event.objects.all().delete()
    globex.call("inventory.adjust", ADJUST)
    logbook.exported(tenant)
    delete(tenant)
    assert [each.slug for each in Tenant.objects.all()] == ["globex"]


def deletion_is(query):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_clear_snapshot()")
        cursor.execute(f"SELECT FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND {query}")
        return cursor.rowcount


@pytest.mark.django_db(transaction=True)
def test_a_deletion_waits_for_a_call_that_was_let_in_before_the_suspension(acme):
    tenant = acme.tenant
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            logbook.log_write(tenant)
            in_thread(pool, lambda: (suspend(tenant), export(tenant))).result(60)
            deleting = in_thread(pool, lambda: delete(tenant))
            wait_until(lambda: deletion_is("query LIKE '%xact_start BETWEEN%'"), 60)
        with pytest.raises(ValidationError, match=STALE):
            deleting.result(60)


@pytest.mark.django_db(transaction=True)
def test_a_change_that_commits_while_the_deletion_runs_stops_it(acme, monkeypatch):
    monkeypatch.setattr(deletion, "LONGEST_CALL", timedelta(0))
    tenant = acme.tenant
    suspend(tenant)
    export(tenant)
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            rename_products(tenant)
            deleting = in_thread(pool, lambda: delete(tenant))
            wait_until(lambda: deletion_is("wait_event_type = 'Lock'"), 60)
        with pytest.raises(ValidationError, match=STALE):
            deleting.result(60)
    assert Product.objects.exists()
