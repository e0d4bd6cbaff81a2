import re
import threading
from datetime import timedelta
from itertools import count
from urllib.parse import urlencode

import pytest
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.db.models import F
from django.test import Client
from django.utils import timezone

from relayport.portal import mailed_links, sessions
from relayport.portal.links import sign_in_link
from relayport.portal.models import SignInLink
from relayport.settings.mail import NO_MAIL, mail_settings
from relayport_tenants.models import Member
from tests.fixtures.console import signed_in
from tests.fixtures.members import make_member
from tests.fixtures.portal import signed_in_member
from tests.fixtures.waiting import wait_until

SIGN_IN = "/portal/acme/sign-in/"
FLOW = "/oauth/authorize?client_id=sample&redirect_uri=http%3A%2F%2F127.0.0.1%2Fback"
_networks = count(1)


@pytest.fixture
def ann(acme):
    return make_member(acme)


@pytest.fixture
def asker(monkeypatch):
    """A browser with a rate limit of its own."""
    monkeypatch.setattr(mailed_links, "ANSWER_SECONDS", 0)
    return Client(REMOTE_ADDR=f"192.0.2.{next(_networks)}")


def is_in(client, slug="acme"):
    return client.get(f"/portal/{slug}/requests/").status_code == 200


def plain(response):
    return response.status_code, re.sub(r'value="\w{64}"|acme|nobody', "", response.text)


def test_a_link_survives_a_scanner_and_works_once(ann, client):
    link = sign_in_link(ann)
    assert link.partition("=")[2] not in str(SignInLink.objects.values().get())
    assert client.get(link).text.count("<form") == 1
    assert not is_in(client)
    assert client.post(link)["Location"] == "/portal/acme/"
    assert is_in(client)
    late = Client()
    for response in (late.get(link), late.post(link)):
        assert response.status_code == 410
        assert "already been used" in response.text
    assert not is_in(late)


def test_a_link_lasts_fifteen_minutes(ann, client):
    link = sign_in_link(ann)
    left = SignInLink.objects.get().expires_at - timezone.now()
    assert timedelta(minutes=14) < left <= timedelta(minutes=15)
    SignInLink.objects.update(expires_at=F("expires_at") - timedelta(minutes=15))
    assert "This link has expired." in client.post(link).text
    assert not is_in(client)


def test_a_link_opens_only_its_own_tenant(ann, globex, client):
    assert client.post(sign_in_link(ann).replace("acme", "globex")).status_code == 410
    assert client.post("/portal/acme/link/?secret=%00%ff").status_code == 410
    assert not is_in(signed_in_member(ann), "globex")


@pytest.mark.parametrize("change", [{"active": False}, {"session_number": 1}])
def test_sessions_and_links_end_with_the_member(ann, client, change):
    browser, link = signed_in_member(ann), sign_in_link(ann)
    Member.objects.update(**change)
    assert not is_in(browser)
    assert client.post(link).status_code == 410
    Member.objects.update(active=True)
    assert not is_in(browser)


def test_a_session_expires(ann, monkeypatch):
    browser = signed_in_member(ann)
    monkeypatch.setattr(sessions, "SESSION_LIFETIME", timedelta(0))
    assert not is_in(browser)


def test_signing_in_and_out_leaves_other_sessions(ann, globex):
    browser = signed_in()
    before = browser.session.session_key
    signed_in_member(ann, browser)
    assert browser.session.session_key != before
    signed_in_member(make_member(globex), browser)
    browser.post("/portal/acme/sign-out/")
    assert (is_in(browser), is_in(browser, "globex")) == (False, True)
    assert browser.get("/admin/").status_code == 200


def test_a_hosts_user_needs_no_link(acme, settings):
    welcome = {"acme"}
    settings.RELAYPORT_MEMBER_HOOK = lambda user, tenant: {} if tenant.slug in welcome else None
    browser = signed_in()
    assert browser.get(SIGN_IN, {"next": FLOW})["Location"] == FLOW
    assert is_in(browser)
    welcome.clear()
    assert not is_in(browser)


def test_next_is_only_our_own_address(ann):
    browser = signed_in_member(ann)
    for address in (
        "https://elsewhere.example/portal/acme/",
        "//elsewhere.example/",
        "/admin/",
        "/portal/globex/",
        "/portal/acme/../../admin/",
        "/portal/acme/%2E%2e/globex/",
        "/portal/acme/..\\..\\admin",
        "/portal/acme/\r\nX: 1",
        "/oauth/authorizer",
    ):
        with pytest.raises(ValidationError):
            sign_in_link(ann, address)
        assert browser.get(SIGN_IN, {"next": address})["Location"] == "/portal/acme/"
    assert Client().post(sign_in_link(ann, FLOW))["Location"] == FLOW


def test_a_link_continues_the_flow_that_this_browser_began(ann, client):
    client.get(SIGN_IN, {"next": FLOW})
    assert client.post(sign_in_link(ann, "/portal/acme/connect/"))["Location"] == FLOW
    assert client.post(sign_in_link(ann))["Location"] == "/portal/acme/"


def test_asking_for_a_link_reveals_no_address_or_tenant(ann, asker, mailoutbox, settings):
    settings.RELAYPORT_PUBLIC_URL = "https://connect.example"
    assert plain(asker.get(SIGN_IN)) == plain(asker.get("/portal/nobody/sign-in/"))
    unknown = asker.post(SIGN_IN, {"email": "who@acme.example"})
    no_tenant = asker.post("/portal/nobody/sign-in/", {"email": ann.email})
    known = asker.post(f"{SIGN_IN}?{urlencode({'next': FLOW})}", {"email": ann.email.upper()})
    assert plain(known) == plain(unknown) == plain(no_tenant)
    wait_until(lambda: mailoutbox)
    [mail] = mailoutbox
    assert mail.to == [ann.email]
    link = re.search(r"https://connect\.example(/\S+)", mail.body)[1]
    assert Client().post(link)["Location"] == "/portal/acme/"


def test_the_answer_does_not_wait_for_the_mail_server(acme, asker, monkeypatch):
    answered, waits = threading.Event(), []
    monkeypatch.setattr(EmailMessage, "send", lambda mail: waits.append(answered.wait(10)))
    asker.post(SIGN_IN, {"email": make_member(acme, "u_slow").email})
    answered.set()
    wait_until(lambda: waits)
    assert waits == [True]


def test_asking_is_limited_by_address_and_by_network(db, asker):
    same = [asker.post(SIGN_IN, {"email": "again@acme.example"}).status_code for _ in range(4)]
    assert same == [200, 200, 200, 429]
    many = [asker.post(SIGN_IN, {"email": f"n{n}@acme.example"}).status_code for n in range(7)]
    assert many == [200] * 6 + [429]


def test_with_no_mail_server_the_page_says_so(ann, asker, settings):
    for name, value in mail_settings(NO_MAIL).items():
        setattr(settings, name, value)
    for response in (asker.get(SIGN_IN), asker.post(SIGN_IN, {"email": ann.email})):
        assert "No mail server is set up" in response.text
        assert "on its way" not in response.text
    assert not SignInLink.objects.exists()


def test_pages_have_the_vendors_name_and_logo_and_the_readers_language(db, client, settings):
    settings.RELAYPORT_THEME = {"SITE_HEADER": "Sample ERP", "SITE_LOGO": "/media/logo.png"}
    client.post("/portal/acme/language/", {"language": "zh-hans"})
    page = client.get(SIGN_IN).text
    assert '<img src="/media/logo.png" alt=""><span>Sample ERP</span>' in page
    assert "<h1>登录</h1>" in page
    assert "Relayport" not in page
