"""The log's pages tell an auditor the truth, and lead on to the rest of it."""

import csv
import html
import io
import re
from datetime import UTC, datetime, timedelta

import pytest

from relayport.console.audit.admin import AuditEntryAdmin
from relayport.console.audit.erasing import erase_person, what_stays
from relayport.console.links import admin_url, page_url
from relayport_tenants.audit.changes import record_change
from relayport_tenants.audit.indexing import index_batch
from relayport_tenants.audit.models import AuditEntry, Chain
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.models import Tenant
from relayport_tools.recovery.unknown_writes import settle_write
from tests.fixtures.calls import MANAGER, TESTER
from tests.fixtures.console import signed_in
from tests.fixtures.forms import OpenForm
from tests.platform.console import records
from tests.tenants.audit.logbook import LIN, log_call, log_write, new_tenant, seal

pytestmark = pytest.mark.django_db


def log(**filters):
    return admin_url(AuditEntry, **filters)


def listed(client, url):
    return [entry.pk for entry in client.get(url).context["cl"].result_list]


def link_to(text, page):
    return html.unescape(re.search(rf'<a [^>]*href="([^"]*)">{text}</a>', page)[1])


def story_url(tenant, approval_id):
    return f"{page_url('approval', tenant.pk)}?id={approval_id}"


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"), newline="")))


def deleted(tenant):
    seal()
    chain = open_chain(tenant)
    Tenant.objects.filter(pk=tenant.pk).delete()
    return chain


def test_pages_go_back_and_forth_and_miss_nothing(as_auditor, monkeypatch):
    monkeypatch.setattr(AuditEntryAdmin, "list_per_page", 2)
    acme = new_tenant()
    made = [log_call(acme).pk for _ in range(3)]
    seal()
    made += [log_call(acme).pk for _ in range(2)]

    pages, query = [], "?kind=call"
    while query:
        pages.append(as_auditor.get(log() + query).context["cl"])
        query = pages[-1].next_url
    ids = [[entry.pk for entry in page.result_list] for page in pages]
    assert [pk for page in ids for pk in page] == made[::-1] and not pages[0].previous_url
    assert [listed(as_auditor, log() + page.previous_url) for page in pages[1:]] == ids[:2]
    assert as_auditor.get(log(cursor="soon")).status_code == 400


def test_a_deleted_tenants_entries_and_the_platforms_stay_in_reach(as_auditor):
    gone = new_tenant()
    old, own = log_write(gone, record_id="R-1"), record_change(TESTER, "plan.create")
    story, chain = story_url(gone, "apr_1"), deleted(gone)
    log_write(new_tenant(), record_id="R-1")

    assert admin_url(chain) in as_auditor.get(admin_url(Chain, q="acme")).text
    assert old.pk in listed(as_auditor, log(chain=chain.pk))
    assert as_auditor.get(admin_url(chain)).status_code == 200
    for url in (admin_url(old), story):
        page = as_auditor.get(url).text
        assert "acme (deleted)" in page and listed(as_auditor, link_to("R-1", page)) == [old.pk]

    staff_chain, support = open_chain(None), signed_in("support")
    assert own.pk in listed(as_auditor, log(chain=staff_chain.pk))
    assert own.pk not in listed(support, log())
    for url in (admin_url(own), admin_url(staff_chain), log(chain=staff_chain.pk)):
        assert (as_auditor.get(url).status_code, support.get(url).status_code) == (200, 404)


def test_writes_only(as_auditor, api):
    acme = new_tenant()
    write, _read = log_write(acme), log_call(acme, access="read")
    assert listed(as_auditor, log(access="write")) == [write.pk]
    assert [e["id"] for e in api.get("audit/", {"access": "write"}).json()["results"]] == [write.pk]
    assert len(rows_of(api.get("audit/export/", {"access": "write"}))) == 1


def assert_ended(outcome, writes, call, client, api):
    story = client.get(story_url(call.tenant, call.approval_id))
    told = api.get("tenants/acme/audit/approval/", {"id": call.approval_id}).json()
    assert story.context["story"].writes == told["writes"] == writes
    assert ("stat text good" in story.text) == bool(writes)
    query = {"approval_id": call.approval_id, "kind": "call"}
    for url in (log(**query), admin_url(call), page_url("tenant", "acme")):
        assert f">{outcome}</span><small>First answer: {call.outcome}" in client.get(url).text
    answers = [
        told["entries"][0],
        api.get(f"audit/{call.pk}/").json(),
        *api.get("audit/", query).json()["results"],
        *rows_of(api.get("audit/export/", query)),
    ]
    assert [(a["outcome"], a["final_outcome"]) for a in answers] == [(call.outcome, outcome)] * 4


def test_a_write_whose_job_failed_is_no_write(as_auditor, api):
    acme = new_tenant()
    call = log_write(acme, result_json='{"ok":true,"job_id":"job_1","status":"queued"}')
    log_write(acme, kind="job", call_id=call.call_id, outcome="upstream_error")
    assert_ended("upstream_error", 0, call, as_auditor, api)


def test_a_write_whose_job_has_yet_to_end_is_not_counted(api, acme):
    log_write(acme.tenant, call_id=records.job(acme).call_id)
    assert api.get("tenants/acme/audit/approval/", {"id": "apr_1"}).json()["writes"] == 0


def test_a_write_settled_as_carried_out_counts(as_auditor, api, acme):
    key = records.unknown_write(acme)
    call = AuditEntry.objects.get(call_id=key.call_id)
    settle_write(TESTER, key, carried_out=True, record_id="W-7")
    assert_ended("ok", 1, call, as_auditor, api)
    assert link_to("W-7", as_auditor.get(story_url(acme.tenant, call.approval_id)).text)


def test_a_story_says_that_the_asker_was_erased(as_auditor):
    acme = new_tenant()
    log_write(acme, token_name="Sample token")
    log_write(acme, token_name="Sample token", outcome="replayed")
    erase_person(TESTER, open_chain(acme), LIN["id"])
    page = as_auditor.get(story_url(acme, "apr_1")).text
    assert page.count("Erased") == 3 and "Sample token" not in page


def test_the_erase_screen_says_what_stays_and_who_else_names_the_person(acme, globex):
    hidden = new_tenant("hidden")
    for tenant in (acme.tenant, globex.tenant, hidden):
        log_call(tenant, MANAGER)
    seal()
    client = signed_in("admin", [acme.tenant, globex.tenant])
    url, other = (admin_url(open_chain(each.tenant), "erase") for each in (acme, globex))
    assert all(html.escape(sentence) in client.get(url).text for sentence in what_stays())

    for said in ("Erased 1 entry.", "No entry here has this actor id."):
        page = OpenForm(client, url).send(actor_id=MANAGER["id"], understood="on").text
        assert said in page and other in page and str(open_chain(hidden).pk) not in page


@pytest.mark.parametrize("through", ["page", "api"])
def test_a_csv_export_is_logged_for_each_tenant_that_it_holds(
    as_auditor, api, monkeypatch, through
):
    monkeypatch.setattr("relayport_tenants.audit.exports.BATCH_ENTRIES", 2)
    acme, gone, spared = (new_tenant(slug) for slug in ("acme", "gone", "spared"))
    for tenant in (acme, gone, acme, acme):
        log_write(tenant)
    log_write(spared, "apr_other")
    deleted(gone)

    if through == "page":
        response = as_auditor.post(admin_url(AuditEntry, "export", approval_id="apr_1"))
    else:
        response = api.get("audit/export/", {"approval_id": "apr_1"})
    assert len(rows_of(response)) == 4
    seal()
    logged = AuditEntry.objects.filter(tool="audit.export")
    assert sorted(logged.values_list("chain__tenant_slug", flat=True)) == ["", "acme", "gone"]


def test_a_tenants_pages_read_and_show_times_in_its_zone(as_auditor):
    acme = new_tenant()
    Tenant.objects.update(timezone="Asia/Shanghai")
    entry = log_write(acme, at=datetime(2026, 3, 1, 17, 30, tzinfo=UTC))
    seal()
    for url in (
        *(log(tenant="acme"), log(chain=open_chain(acme).pk)),
        *(admin_url(entry), story_url(acme, "apr_1")),
    ):
        assert "2026-03-02 01:30:00 UTC+8" in as_auditor.get(url).text, url
    assert "2026-03-01 17:30:00 UTC<" in as_auditor.get(log()).text

    # As a browser sends the date and the time of each end.
    day = "?tenant=acme&since=2026-03-02&since=&until=2026-03-02&until="
    assert listed(as_auditor, log() + day) == [entry.pk]
    assert listed(as_auditor, f"{log()}{day}01:30") == []
    assert listed(as_auditor, f"{log()}{day}01:31") == [entry.pk]
    assert len(rows_of(as_auditor.post(admin_url(AuditEntry, "export") + day))) == 1
    assert len(rows_of(as_auditor.post(f"{admin_url(AuditEntry, 'export')}{day}01:30"))) == 0
    for query, time in ((day, []), ("?tenant=acme&until=2026-03-01T17:31Z", [("time", "01:31")])):
        page = as_auditor.get(log() + query).text
        shown = re.findall(r'type="(\w+)" name="until" value="([^"]+)"', page)
        assert shown == [("date", "2026-03-02"), *time]


def test_each_number_on_home_leads_to_as_many_rows(as_auditor):
    acme, earlier = new_tenant(), datetime.now(UTC) - timedelta(hours=3)
    log_call(acme), log_call(acme, at=earlier), log_call(acme, at=earlier, outcome="not_found")
    # Its caller was told that it had started, and then its job failed.
    log_write(acme, kind="job", call_id=log_write(acme).call_id, outcome="upstream_error")
    seal()
    index_batch()
    home = as_auditor.get("/admin/")
    numbers = re.findall(r'href="([^"]+)">(?:\w+<strong>)?(\d+)<', home.text)
    assert [int(number) for _url, number in numbers[:3]] == [4, 1, 1] and len(numbers) >= 6
    for url, number in numbers:
        if url.startswith(log()) and "tenant=" not in url:
            assert len(listed(as_auditor, html.unescape(url))) == int(number), url
    for column in home.context["charts"]["calls"].columns:
        assert " UTC: " in column.description
        if calls := column.parts[0][1]:
            assert len(listed(as_auditor, column.url)) == calls
    assert home.text.count(">UTC</text>") == 3
