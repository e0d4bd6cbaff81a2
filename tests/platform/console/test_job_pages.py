"""Jobs and writes to settle, in admin."""

import html
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

from django.db.models import F

from relayport.console.links import admin_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.catalogue import registry
from relayport_tools.jobs.erasure import erase_jobs
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import claim_next
from relayport_tools.models import IdempotencyKey
from tests.fixtures.calls import MANAGER
from tests.fixtures.forms import OpenForm
from tests.platform.console import records
from tests.tools.jobs.test_jobs import expire_leases, work


def start(acme, tool, arguments, **context):
    return Job.objects.get(job_id=acme.call(tool, arguments, **context)["job_id"])


def page(client, of):
    return html.unescape(client.get(admin_url(of)).text)


def test_a_jobs_page_is_live_until_it_shows_the_result(acme, as_admin):
    job = start(acme, "probes.report", {"rows": 2}, actor=MANAGER)
    shown = page(as_admin, job)
    assert '"rows": 2' in shown and "data-live" in shown and "Cancel job" in shown
    work()
    shown = page(as_admin, job)
    assert '"n": 1' in shown and "only the start" not in shown
    assert "data-live" not in shown and "Cancel job" not in shown
    assert admin_url(AuditEntry, tenant="acme", call_id=job.call_id) in shown
    erase_jobs([job.call_id])
    assert '"rows"' not in page(as_admin, job)


def test_a_large_result_is_cut_with_a_note(acme, as_admin):
    for arguments in ({"rows": 3000}, {"rows": 20_000}, {"text": 50_000}):
        job = start(acme, "probes.report", arguments)
        work()
        shown = page(as_admin, job)
        assert "only the start" in shown and len(shown) < 60_000


def test_a_job_says_why_it_is_tried_again(acme, as_admin):
    job = start(acme, "probes.send_later", {"mark": "", "fail": "not_carried_out"}, key="k")
    work()
    assert "Reason for the retry</dt><dd>Told to fail." in page(as_admin, job)
    lost = start(acme, "probes.report", {})
    job.delete()
    claim_next()
    expire_leases()
    assert "The job's worker stopped." in page(as_admin, lost)


def test_a_job_that_is_changing_another_system_offers_no_cancel(acme, as_admin):
    job = start(acme, "probes.send_later", {"mark": "/dev/null"}, key="k")
    cancel = admin_url(job, "cancel")
    assert cancel in page(as_admin, job)
    claim_next()
    assert cancel not in page(as_admin, job) + page(as_admin, Job)

    other = start(acme, "probes.report", {})
    ticked = {"action": "CancelMany", "_selected_action": [job.pk, other.pk]}
    said = as_admin.post(admin_url(Job), ticked, follow=True).text
    assert "Done for 1 of 2." in said and "cannot be stopped" in said
    assert [each.status for each in Job.objects.order_by("pk")] == ["running", "cancelled"]


def test_the_write_of_a_job_whose_worker_died_shows_its_arguments(acme, as_admin, api):
    start(acme, "probes.send_later", {"mark": "/dev/null"}, key="k")
    claim_next()
    expire_leases()
    write = IdempotencyKey.objects.unknown().get()
    assert '"mark": "/dev/null"' in page(as_admin, write)
    assert api.get(f"unknown-writes/{write.pk}/").json()["request"]["arguments"]["mark"]


def test_each_write_says_whether_a_retry_is_sent(acme, as_admin, api, monkeypatch):
    write = records.unknown_write(acme)
    writes = IdempotencyKey.objects.all()

    def is_sent_again():
        said = "Is sent again until" in page(as_admin, IdempotencyKey)
        assert said == ("Is sent again until" in page(as_admin, write))
        assert said == bool(api.get(f"unknown-writes/{write.pk}/").json()["resend_until"])
        return said

    assert not is_sent_again()
    remembering = replace(registry.find(write.tool), resend_seconds=300)
    monkeypatch.setitem(registry.python_tools(), write.tool, remembering)
    assert is_sent_again()
    writes.update(may_resend=False)
    assert not is_sent_again()
    writes.update(may_resend=True, created_at=F("created_at") - timedelta(seconds=301))
    assert not is_sent_again()


def test_settling_is_refused_once_the_write_was_sent_again(acme, as_support):
    write = records.unknown_write(acme)
    stale = OpenForm(as_support, admin_url(write))
    IdempotencyKey.objects.update(call_id=uuid4())
    assert "sent again after you opened" in stale.send(carried_out="no").text
    form = OpenForm(as_support, admin_url(write))
    for _ in range(2):
        assert "Settled." in form.send(carried_out="no", follow=True).text
    assert not IdempotencyKey.objects.exists()
