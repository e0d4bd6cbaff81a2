import json

import pytest

from relayport_tenants.audit import finding, indexing
from relayport_tenants.audit.changes import Staff, change_entry, record_change
from relayport_tenants.audit.erasure import erase_details, expire_older_than
from relayport_tenants.audit.models import (
    SETTLE,
    AuditEntry,
    Chain,
    DailyToolCalls,
    HourlyCalls,
    Person,
    Term,
)
from relayport_tenants.audit.outcomes import CARRIED_OUT, with_final_outcome
from relayport_tenants.audit.search import Search, newest_positions
from relayport_tenants.audit.terms import digest
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write
from tests.tenants.audit.logbook import AUDITOR, SARI, log_call, log_write, new_tenant, seal
from tests.tenants.audit.test_search import found

pytestmark = pytest.mark.django_db


def index():
    seal()
    while indexing.index_batch():
        pass


@pytest.fixture(params=[lambda: None, seal, index], ids=["unsealed", "sealed", "indexed"])
def catch_up(request):
    return request.param


def test_a_person_is_found_by_any_part_of_their_name_or_by_their_id(catch_up):
    acme = new_tenant()
    lin = log_call(acme)
    other = log_call(acme, {"id": "Ü-7", "name": "Ольга Straße 100%"})
    log_call(new_tenant("globex"), {"id": "u_lin", "name": "Another"}, approval_id="x")
    no_id = log_call(acme, {"id": "", "name": "Dewi"})
    catch_up()
    assert found(q="dew") == [no_id.pk]
    for text in ("林", "林伟", "N WE", " ｌｉｎ　wei "):
        assert found(q=text) == [lin.pk], text
    for text in ("ОЛЬ", "STRASSE", "%", " ü-7 "):
        assert found(q=text) == [other.pk], text
    assert found(actor_id=" ü-7 ") == [other.pk]
    assert found(actor_id="Ольга") == found(q="Sales") == []


def test_a_records_history_has_every_call_that_names_it(catch_up):
    acme = new_tenant()
    naming = json.dumps({"lines": [{"order": " so-1 "}], "customer": 42, "limit": 5})
    made = log_write(acme, "APR_1", record_id="SO-1")
    refused = log_write(acme, "apr_2", record_id="", outcome="conflict", arguments_json=naming)
    read = log_call(acme, arguments_json=naming)
    log_call(acme, arguments_json='{"order":"SO-10","pin":"[hidden]"}')
    catch_up()
    assert found(record_id=" So-1 ") == found(q="ｓｏ-1") == [read.pk, refused.pk, made.pk]
    assert found(record_id="so-1", access="write") == [refused.pk, made.pk]
    assert found(record_id="so-1", q="apr_1") == [made.pk]
    assert found(record_id="42") == [read.pk, refused.pk]
    assert found(record_id="5") == found(q="[hidden]") == []
    assert found(call_id=read.call_id) == found(q=str(read.call_id).upper()) == [read.pk]


@pytest.mark.parametrize("few_entries", [0, 1000])
def test_pages_are_whole_while_the_index_is_being_filled(monkeypatch, few_entries):
    monkeypatch.setattr(finding, "FEW_ENTRIES", few_entries)
    monkeypatch.setattr(indexing, "BATCH_SIZE", 9)
    acme, globex, ids = new_tenant(), new_tenant("globex"), []
    for number in range(12):
        ids.append(log_call(acme, {"id": f"u{number}", "name": f"王{number}"}).pk)
        log_call(globex, {"id": f"u{number}", "name": "Sari"}, arguments_json="")
    seal()
    for text in ("王", "OPEN", "王"):
        seen, after = [], None
        while page := newest_positions(Search(q=text).within(AuditEntry.objects.all()), 5, after):
            seen, after = seen + [position.id for position in page], page[-1]
            indexing.index_batch()
        assert seen == ids[::-1]


def test_a_search_of_some_tenants_finds_only_theirs(catch_up):
    acme, globex = new_tenant(), new_tenant("globex")
    ours, _theirs = log_write(acme), log_write(globex)
    staffs = record_change(Staff("lin", "cli"), "plan.create", record_id="ADJ-1")
    catch_up()
    for tenant, entry in ((acme, ours), (None, staffs)):
        for text in ("LIN", "adj-1"):
            matches = Search(q=text).within(AuditEntry.objects.filter(tenant=tenant))
            assert [position.id for position in newest_positions(matches, 9)] == [entry.pk]


def test_erasure_and_retention_reach_the_index():
    acme = new_tenant()
    write, kept = log_write(acme), log_call(acme, SARI)
    log_call(acme, {"id": "", "name": "Dewi"})
    index()
    erase_details(AUDITOR, acme.pk, "u_lin")
    assert set(Person.objects.values_list("folded_name", flat=True)) == {"sari", "dewi"}
    assert not Term.objects.filter(digest=digest("record", "A-1"))
    assert (found(q="adj-1"), found(q="sari")) == ([write.pk], [kept.pk])
    expire_older_than(AUDITOR, Chain.objects.get(tenant=acme), 0)
    assert not Person.objects.exists()
    assert not Term.objects.exists()


def test_a_writes_outcome_is_its_final_one(catch_up):
    acme = new_tenant()
    failed, done = log_write(acme, ""), log_write(acme, "")
    settled, undone = (log_write(acme, "", outcome="upstream_error") for _ in range(2))
    catch_up()
    log_write(acme, "", kind="job", call_id=failed.call_id, outcome="conflict")
    log_write(acme, "", kind="job", call_id=done.call_id)
    for write in (settled, undone):
        after = {"carried_out": write is settled, "note": '"carried_out":true'}
        entry = change_entry(AUDITOR, SETTLE, tenant=acme, after=after)
        entry.call_id = write.call_id
        entry.save()
    catch_up()
    calls = with_final_outcome(AuditEntry.objects.filter(kind="call")).order_by("id")
    assert [call.final_outcome for call in calls] == ["conflict", "ok", "ok", "upstream_error"]
    assert list(calls.filter(CARRIED_OUT)) == [done, settled]
    assert found(view="unapproved") == found(outcome="ok", kind="call") == [settled.pk, done.pk]
    assert (found(view="refused"), found(view="failed")) == ([failed.pk], [undone.pk])


def test_call_counts_follow_a_job_that_fails_and_is_then_settled():
    def failures():
        index()
        rows = [*HourlyCalls.objects.all(), *DailyToolCalls.objects.all()]
        return {(row.calls, row.failures) for row in rows}

    acme = new_tenant()
    call = log_write(acme)
    assert failures() == {(1, 0)}
    log_write(acme, kind="job", call_id=call.call_id, outcome="upstream_error")
    assert failures() == {(1, 1)}
    entry = change_entry(AUDITOR, SETTLE, tenant=acme, after={"carried_out": True})
    entry.call_id = call.call_id
    entry.save()
    assert failures() == {(1, 0)}


def test_a_settlement_stands_when_whoever_made_it_is_erased():
    acme = new_tenant()
    call = log_write(acme, outcome="upstream_error")
    key = IdempotencyKey.objects.create(
        tenant=acme, call_id=call.call_id, key="k", status="unknown"
    )
    settler = Staff("sample-settler", "admin")
    settle_write(settler, key, carried_out=True)
    erase_details(AUDITOR, acme.pk, settler.actor_id)
    assert list(AuditEntry.objects.filter(CARRIED_OUT)) == [call]


def test_an_approval_whose_job_failed_is_not_used_up():
    acme = new_tenant()
    log_write(acme, kind="job", call_id=log_write(acme).call_id, outcome="upstream_error")
    log_write(acme)
    seal()
    assert found(view="reused") == []
