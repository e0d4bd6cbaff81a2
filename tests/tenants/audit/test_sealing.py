import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from relayport_tenants.audit import canonical, keys, sealing, sweeps
from relayport_tenants.audit.changes import record_change
from relayport_tenants.audit.inspection import check_chain
from relayport_tenants.audit.models import AuditEntry, Chain, HourlyCalls
from relayport_tenants.audit.verification import Fault
from tests.tenants.audit.logbook import (
    AUDITOR,
    as_owner_without_triggers,
    exported,
    log_call,
    log_write,
    new_tenant,
    run,
    seal,
    verify,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def acme():
    tenant = new_tenant()
    for number in range(4):
        log_write(tenant, f"apr_{number}")
    seal()
    return tenant


def entry(sequence):
    return AuditEntry.objects.filter(sequence=sequence, tenant_slug="acme")


def in_own_connection(work):
    def run_and_close():
        try:
            return work()
        finally:
            connection.close()

    return run_and_close


@pytest.mark.django_db(transaction=True)
def test_concurrent_writers_and_two_sweepers_leave_no_gap(monkeypatch):
    monkeypatch.setattr(sealing, "BATCH_SIZE", 7)
    tenants = [new_tenant("acme"), new_tenant("globex")]
    done = threading.Event()

    def write():
        for number in range(40):
            with transaction.atomic():
                log_call(tenants[number % 2])
                transaction.set_rollback(number % 10 > 7)

    def sweep():
        while not done.wait(0.005):
            sweeps.seal_entries()

    with ThreadPoolExecutor(6) as pool:
        sweepers = [pool.submit(in_own_connection(sweep)) for _ in range(2)]
        try:
            for writer in [pool.submit(in_own_connection(write)) for _ in range(4)]:
                writer.result()
        finally:
            done.set()
        for sweeper in sweepers:
            sweeper.result()

    assert [verify(exported(tenant)).entries for tenant in tenants] == [65, 65]
    assert sum(HourlyCalls.objects.filter(tenant_id=0).values_list("calls", flat=True)) == 128


@pytest.mark.django_db(transaction=True)
def test_a_late_commit_is_sealed_and_does_not_hold_up_others():
    tenant = new_tenant()
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        log_call(tenant, tool="slow")
        pool.submit(in_own_connection(lambda: (log_call(tenant, tool="quick"), seal()))).result(10)
    assert [record["tool"] for record in exported(tenant)[1:3]] == ["quick", "slow"]


def test_seal_lag_is_the_age_of_the_oldest_waiting_entry(acme):
    assert sealing.seal_lag() == 0
    log_call(acme, at=timezone.now() - timedelta(seconds=90))
    assert sealing.seal_lag() >= 90


def test_staff_changes_with_no_tenant_form_their_own_chain(acme):
    record_change(AUDITOR, "plan.create")
    assert [record["tool"] for record in exported(None)[1:-1]] == ["plan.create", "audit.export"]
    assert verify(exported(None)).entries == 3


def test_a_chain_outlives_its_tenant_and_a_reused_slug_starts_anew(acme, tmp_path):
    old_chain, file, key = Chain.objects.get(), tmp_path / "log", tmp_path / "key"
    key.write_text(run("public-key"))

    def entries(*choice):
        run("export", *choice, "--output", file)
        return int(run("verify", file, "--public-key", key).split()[1])

    acme.delete()
    assert entries("--tenant", "acme") == 5
    successor = new_tenant("acme")
    assert entries("--tenant", "acme") == 1
    assert entries("--chain", old_chain.pk) == 6
    successor.delete()
    with pytest.raises(CommandError, match=str(old_chain.pk)):
        entries("--tenant", "acme")


class TestTriggers:
    @pytest.mark.parametrize("column", [field.column for field in AuditEntry._meta.fields])
    def test_no_column_of_a_sealed_entry_can_be_set(self, acme, column):
        with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(f"UPDATE relayport_audit_auditentry SET {column} = {column}")

    @pytest.mark.parametrize(
        "statement",
        [
            "DELETE FROM relayport_audit_auditentry WHERE sequence = 1",
            "DELETE FROM relayport_audit_auditentry WHERE sequence IS NULL",
            "UPDATE relayport_audit_auditentry SET actor_id = 'x' WHERE sequence IS NULL",
            "UPDATE relayport_audit_auditentry SET salt = NULL, actor_id = '', actor_json = '',"
            " arguments_json = '', result_json = '', erased_by = 2 WHERE sequence = 1",
            "TRUNCATE relayport_audit_auditentry",
            "TRUNCATE relayport_audit_auditentry, relayport_audit_chain",
            "TRUNCATE relayport_audit_chain",
            "DELETE FROM relayport_audit_chain",
            "UPDATE relayport_audit_chain SET length = 1",
        ],
    )
    def test_nothing_can_be_removed(self, acme, statement):
        log_call(acme)
        with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(statement)


class TestOwnerWhoDisablesTheTriggers:
    @pytest.mark.parametrize(
        ("tamper", "first_bad"),
        [
            (lambda: entry(2).update(outcome="forbidden"), 2),
            (lambda: entry(2).update(actor_json='{"name":"Budi"}'), 2),
            (lambda: entry(2).update(tenant_id=0), 2),
            (lambda: entry(3).delete(), 3),
            (lambda: entry(4).delete(), 4),
            (lambda: entry(2).update(sequence=None, outcome="forbidden"), 2),
        ],
    )
    def test_is_caught_in_the_database_and_in_a_later_export(self, acme, tamper, first_bad):
        with as_owner_without_triggers():
            tamper()
        with pytest.raises(CommandError, match=f"acme: Entry {first_bad}:"):
            run("check")
        with pytest.raises(Fault, match=f"Entry {first_bad}:"):
            verify(exported(acme))

    def test_cannot_slip_in_a_row_that_looks_sealed(self, acme):
        chain = Chain.objects.get()
        log_call(acme, chain=chain, sequence=99)
        assert check_chain(chain).startswith("Entry 99:")

    def test_gets_no_signature_for_a_rewritten_chain(self, acme):
        records = exported(acme)
        last = records[-2] | {"outcome": "forbidden"}
        forged = canonical.entry_hash(records[-3]["hash"], last)
        with as_owner_without_triggers():
            entry(5).update(outcome="forbidden", hash=bytes.fromhex(forged))
            Chain.objects.update(head=forged)
        waiting, other = log_call(acme), log_call(new_tenant("globex"))
        seal()
        sealing.follow_key_changes()

        with pytest.raises(ValidationError, match="signature is wrong"):
            exported(acme)
        assert Chain.objects.get(tenant=acme).halted
        assert list(AuditEntry.objects.filter(pk__in=[waiting.pk, other.pk], sequence=None)) == [
            waiting
        ]

    def test_is_caught_by_the_daily_round(self, acme):
        with as_owner_without_triggers():
            entry(2).update(tool="orders.search")
        Chain.objects.update(check_due_at=timezone.now())
        assert [sweeps.check_stored_chains(), sweeps.check_stored_chains()] == [True, False]
        assert Chain.objects.get().fault.startswith("Entry 2:")


class TestKeyRotation:
    def rotate(self, settings):
        new = dict(line.split("=", 1) for line in run("new-key").splitlines())
        settings.RELAYPORT_AUDIT_KEY = new["RELAYPORT_AUDIT_KEY"]
        return new["RELAYPORT_AUDIT_RETIRED_KEYS"].split(",")

    def test_old_and_new_exports_verify_with_the_printed_keys(self, acme, settings):
        before = exported(acme)
        settings.RELAYPORT_AUDIT_RETIRED_KEYS = self.rotate(settings)
        printed = keys.read_public_keys(run("public-key"))
        assert len(printed) == 2
        assert verify(before, printed).entries == 5
        assert verify(exported(acme), printed[:1], earlier=before[-1]).entries == 6

    def test_idle_chains_move_to_the_new_key(self, acme, settings):
        settings.RELAYPORT_AUDIT_RETIRED_KEYS = self.rotate(settings)
        while sweeps.follow_key_changes():
            pass
        settings.RELAYPORT_AUDIT_RETIRED_KEYS = []
        assert check_chain(Chain.objects.get()) == ""
        assert entry(5).get().tool == "audit.rekey"

    def test_a_forgotten_old_key_halts_sealing_until_it_is_listed(self, acme, settings):
        retired = self.rotate(settings)
        log_call(acme)
        seal()
        assert "trusted public keys" in Chain.objects.get(halted=True).fault
        settings.RELAYPORT_AUDIT_RETIRED_KEYS = retired
        sweeps.follow_key_changes()
        assert verify(exported(acme)).entries == 7
