import json
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from relayport_tenants.audit import erasure, stored, sweeps
from relayport_tenants.audit.erasure import erase_details, expire_batch
from relayport_tenants.audit.exports import export_tenant
from relayport_tenants.audit.inspection import check_chain
from relayport_tenants.audit.models import AuditEntry, Chain
from relayport_tenants.audit.verification import Fault
from tests.tenants.audit.logbook import (
    AUDITOR,
    LIN,
    SARI,
    as_owner_without_triggers,
    as_text,
    exported,
    log_call,
    log_write,
    new_tenant,
    run,
    seal,
    verify,
)

pytestmark = pytest.mark.django_db

BLANK = {"salt": None, "actor_id": "", "actor_json": "", "arguments_json": "", "result_json": ""}


def days_ago(days):
    return timezone.now() - timedelta(days=days)


@pytest.fixture
def acme(monkeypatch):
    """Entries 1 to 6, from 60 to 10 days old; the odd ones are Lin's."""
    monkeypatch.setattr(erasure, "BATCH_SIZE", 2)
    tenant = new_tenant()
    for number in range(6):
        log_write(tenant, f"apr_{number}", (LIN, SARI)[number % 2], at=days_ago(60 - number * 10))
    return tenant


class TestErasure:
    def test_removes_one_person_in_one_tenant_and_the_chain_still_verifies(self, acme):
        elsewhere = log_call(new_tenant("globex"), LIN)
        copies = []
        assert "Lin Wei" in str(list(AuditEntry.objects.filter(tenant=acme).values()))
        assert erase_details(AUDITOR, acme.pk, "u_lin", erase_copies=copies.extend) == 3

        records = exported(acme)
        assert verify(records).erased == 3
        assert "u_lin" not in as_text(records)
        assert "Lin Wei" not in as_text(records)
        assert [r["actor_id"] for r in records[1:7]] == ["", "u_sari"] * 3
        assert [json.loads(r["removed_json"])["entries"] for r in records[7:9]] == [[1, 3], [5]]
        assert {str(call_id) for call_id in copies} == {r["call_id"] for r in records[1:7:2]}
        assert AuditEntry.objects.get(pk=elsewhere.pk).actor == LIN
        assert erase_details(AUDITOR, acme.pk, "u_lin") == 0

    @pytest.mark.parametrize("erased_by", [None, 1, 4, 7, 99])
    def test_blanking_with_no_entry_that_names_it_fails(self, acme, erased_by):
        erase_details(AUDITOR, acme.pk, "u_lin")
        with as_owner_without_triggers():
            AuditEntry.objects.filter(sequence=2).update(erased_by=erased_by, **BLANK)
        with pytest.raises(Fault, match=r"Entry 2: .*no erasure"):
            verify(exported(acme))

    def test_the_one_who_erased_can_be_erased_in_turn(self, acme):
        erase_details(AUDITOR, acme.pk, "u_lin")
        assert erase_details(erasure.SYSTEM, acme.pk, AUDITOR.actor_id) == 2
        assert verify(exported(acme)).erased == 5

    @pytest.mark.parametrize(
        ("actor_id", "reference"), [("", ""), (AUDITOR.actor_id, ""), ("u_lin", "Ticket of U_LIN")]
    )
    def test_refuses_what_would_put_the_id_back(self, acme, actor_id, reference):
        with pytest.raises(ValidationError):
            erase_details(AUDITOR, acme.pk, actor_id, reference=reference)

    def test_during_a_download_leaves_the_export_whole(self, acme, monkeypatch):
        monkeypatch.setattr(stored, "BATCH_ENTRIES", 2)
        chunks = export_tenant(AUDITOR, acme)
        begun = next(chunks) + next(chunks)
        erase_details(AUDITOR, acme.pk, "u_lin")
        records = [json.loads(line) for line in (begun + b"".join(chunks)).splitlines()]
        assert verify(records).erased == 2


class TestRetention:
    def test_deletes_the_start_and_the_rest_still_verifies(self, acme, settings):
        erase_details(AUDITOR, acme.pk, "u_lin")
        settings.RELAYPORT_AUDIT_RETENTION_DAYS = 25
        while sweeps.expire_entries():
            pass
        records = exported(acme)
        proof = verify(records)
        assert (proof.expired, proof.erased, records[1]["approval_id"]) == (4, 1, "apr_4")
        assert not AuditEntry.objects.filter(sequence__lte=4).exists()
        assert check_chain(Chain.objects.get()) == ""

        further = records[0] | {"after_sequence": 5, "after_hash": records[1]["hash"]}
        with pytest.raises(Fault, match="no expiry"):
            verify([further, *records[2:]])

    def test_zero_days_keeps_everything(self, acme, settings):
        seal()
        settings.RELAYPORT_AUDIT_RETENTION_DAYS = 0
        assert not sweeps.expire_entries()

    def test_by_command_can_empty_a_chain(self, acme):
        assert "6" in run("expire", "--tenant", "acme", "--older-than", 0)
        assert verify(exported(acme)).expired == 6

    def test_does_not_obey_a_forged_date(self, acme, settings):
        seal()
        with as_owner_without_triggers():
            AuditEntry.objects.filter(sequence=1).update(at=days_ago(9000))
        while sweeps.expire_entries():
            pass
        assert AuditEntry.objects.count() == 6
        assert Chain.objects.get().fault.startswith("Entry 1:")

    def test_that_overtakes_a_download_stops_it(self, acme):
        chunks = export_tenant(AUDITOR, acme)
        next(chunks)
        expire_batch(AUDITOR, Chain.objects.get(), days_ago(25))
        with pytest.raises(stored.ExpiredWhileReading):
            list(chunks)
