import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from relayport_tenants.audit import exports
from relayport_tenants.audit.changes import record_change
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.search import Position, Search, newest_positions
from tests.tenants.audit.logbook import AUDITOR, SARI, log_call, log_write, new_tenant, seal

pytestmark = pytest.mark.django_db


def found(**terms):
    return [p.id for p in newest_positions(Search(**terms).within(AuditEntry.objects.all()), 50)]


def csv_rows(tenant, **terms):
    entries = AuditEntry.objects.filter(tenant=tenant)
    data = b"".join(exports.export_csv(AUDITOR, entries, Search(**terms), tenant=tenant))
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_each_term_finds_sealed_and_unsealed_entries():
    acme, yesterday = new_tenant(), timezone.now() - timedelta(days=1)
    old = log_call(acme, at=yesterday)
    sealed = log_write(acme, "apr_1", SARI, outcome="conflict")
    seal()
    both = [log_write(acme, "apr_1", SARI, outcome="conflict").pk, sealed.pk]
    for terms in (
        {"approval_id": "apr_1"},
        {"actor_id": "u_sari"},
        {"record_id": "ADJ-1"},
        {"tool": "inventory.adjust"},
        {"outcome": "conflict"},
        {"view": "refused"},
        *({"q": text} for text in ("apr_1", "u_sari", "ADJ-1", "inventory.adjust")),
        {"since": sealed.at},
    ):
        assert found(**terms) == both, terms
    assert found(until=sealed.at) == [old.pk]


def test_pages_neither_skip_nor_repeat_entries_of_one_instant():
    acme, now = new_tenant(), timezone.now()
    ids = [log_call(acme, at=now).pk for _ in range(7)]
    seen, after = [], None
    while page := newest_positions([AuditEntry.objects.all()], 3, after):
        seen += [position.id for position in page]
        after = Position.parse(str(page[-1]))
        seal()
    assert seen == ids[::-1]


@pytest.mark.parametrize("seal_between", [True, False])
def test_ready_views(seal_between):
    acme = new_tenant()
    log_write(acme, "apr_1")
    log_write(acme, "apr_1", outcome="replayed")
    log_write(acme, "apr_1", kind="job")
    log_write(new_tenant("globex"), "apr_1")
    failed = log_write(acme, "apr_2", outcome="upstream_error")
    log_write(acme, "apr_2")
    if seal_between:
        seal()
    again = log_write(acme, "apr_1", idempotency_key="other")
    clash = log_write(acme, "apr_2", outcome="idempotency_conflict")
    unapproved = log_write(acme, "")
    change = record_change(AUDITOR, "token.issue", tenant=acme)
    seal()
    assert found(view="reused") == [clash.pk, again.pk]
    assert found(view="unapproved") == [unapproved.pk]
    assert found(view="failed") == [failed.pk]
    assert found(view="staff") == [change.pk]


def test_csv_holds_every_match_and_is_logged_without_the_persons_id(monkeypatch):
    monkeypatch.setattr(exports, "BATCH_ENTRIES", 2)
    acme = new_tenant()
    for number in range(5):
        log_write(acme, f"apr_{number}")
    log_call(acme, SARI)
    rows = csv_rows(acme, actor_id="u_lin")
    assert [row["approval_id"] for row in rows] == [f"apr_{n}" for n in (4, 3, 2, 1, 0)]
    assert rows[0]["actor_name"] == "Lin Wei 林伟"
    logged = AuditEntry.objects.get(tool="audit.export")
    assert logged.arguments["after"] == {"format": "csv", "search": {"actor_id": "…"}}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_csv_text_stays_text_in_a_spreadsheet(text):
    acme = new_tenant()
    log_write(acme, text, {"id": text, "name": text}, record_id=text, token_name=text)
    [row] = csv_rows(acme, kind="call")
    for column in ("approval_id", "actor_id", "actor_name", "record_id", "token_name"):
        assert row[column] == f"'{text}"


def test_the_reference_in_an_error_message_finds_its_entry(acme):
    acme.call("probes.change", {"fail": "internal_error"})
    message = acme.call("probes.query", {"sql": "SELECT missing"}).message
    reference = message.rstrip(".").split()[-1]
    assert [AuditEntry.objects.get(pk=pk).tool for pk in found(q=reference)] == ["probes.query"]
