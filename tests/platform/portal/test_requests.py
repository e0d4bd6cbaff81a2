import pytest
from django.utils import timezone

from relayport.portal.links import portal_url
from relayport.portal.oauth.grants import grants_of
from relayport_tools.jobs.models import Approval
from relayport_tools.jobs.queue import claim_next
from relayport_tools.jobs.working import work_on
from tests.fixtures.forms import OpenForm
from tests.fixtures.members import make_member
from tests.fixtures.portal import signed_in_member
from tests.platform.portal.routes.members import ask, connect_client


@pytest.fixture
def ann(acme):
    return make_member(acme)


@pytest.fixture
def approver(acme):
    return signed_in_member(make_member(acme, "u_bo", "approver"))


def page_of(approval):
    return portal_url("approval", "acme", approval.public_id)


@pytest.mark.django_db(transaction=True)
def test_an_approver_reads_approves_and_sees_the_outcome(acme, ann, approver):
    before = acme.on_hand()
    url = page_of(ask(acme, ann, sku="TEST-1", delta=2, reason="<script>x</script>"))
    assert url in approver.get("/portal/acme/", follow=True).text
    page = approver.get(url).text
    for shown in ("Adjust stock", "Ann (sample)", "Sample client", "TEST-1", "&lt;script&gt;x"):
        assert shown in page
    form = OpenForm(approver, url)
    assert "data-live" in form.send(follow=True, approve="1", note="Fine by me").text
    assert "sent twice" in form.send(follow=True, approve="1", note="Fine by me").text
    work_on(claim_next())
    page = approver.get(url).text
    assert f"TEST-1 on hand {before + 2}" in page
    assert "Fine by me" in page
    assert "data-live" not in page
    assert acme.on_hand() == before + 2


@pytest.mark.django_db(transaction=True)
def test_a_write_that_fails_says_why(acme, ann, approver):
    approval = ask(acme, ann, sku="TEST-1", delta=-100_000, reason="Lost")
    approver.post(page_of(approval), {"approve": "1"})
    work_on(claim_next())
    approval.job.refresh_from_db()
    page = approver.get(page_of(approval)).text
    assert "<strong>Failed</strong>" in page
    assert approval.job.error["message"] in page


def test_the_asker_sees_a_rejection_and_its_note(acme, ann, approver):
    url = page_of(ask(acme, ann))
    OpenForm(approver, url).send(reject="1", note="Count again")
    page = signed_in_member(ann).get(url).text
    for shown in ("Rejected", "Bo (sample)", "Count again", "Nothing was changed."):
        assert shown in page


def test_the_asker_may_withdraw_but_not_approve(acme, ann, approver):
    url, browser = page_of(ask(acme, ann)), signed_in_member(ann)
    stale = OpenForm(approver, url)
    assert url in browser.get("/portal/acme/requests/").text
    assert url not in approver.get("/portal/acme/requests/").text
    assert 'name="approve"' not in browser.get(url).text
    assert browser.post(url, {"approve": "1"}).context["form"].errors
    OpenForm(browser, url).send(withdraw="1")
    late = stale.send(approve="1")
    assert 'role="alert"' in late.text
    assert 'data-status="withdrawn"' in late.text
    assert Approval.objects.get().status == "withdrawn"


def test_a_form_without_one_clear_decision_decides_nothing(acme, ann, approver):
    url = page_of(ask(acme, ann))
    for data in ({}, {"approve": "1", "reject": "1"}, {"approve": "1", "note": "\0"}):
        assert approver.post(url, data).context["form"].errors
    assert Approval.objects.get().status == "pending"


def test_an_overdue_request_is_not_offered(acme, ann, approver):
    url = page_of(ask(acme, ann))
    Approval.objects.update(expires_at=timezone.now().replace(year=2020))
    assert url not in approver.get("/portal/acme/inbox/").text
    page = approver.get(url).text
    assert "Expired" in page
    assert 'name="approve"' not in page


def test_a_member_revokes_only_their_own_clients(ann, approver):
    grant, browser = connect_client(ann, "<b>Sample</b>"), signed_in_member(ann)
    page = browser.get("/portal/acme/connect/").text
    assert "claude mcp add --transport http acme http://testserver/t/acme/mcp" in page
    assert "&lt;b&gt;Sample" in page
    revoke = portal_url("revoke-client", "acme", grant.pk)
    assert approver.post(revoke).status_code == 404
    assert grants_of(ann)
    browser.post(revoke)
    assert not grants_of(ann)
