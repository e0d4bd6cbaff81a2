"""What an owner can do in the portal, and where that ends."""

import html
import json
import re

import pytest
from django.core import mail

from relayport.members import block_person
from relayport.portal.links import portal_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.credentials.tokens import update_token
from relayport_tenants.models import Token
from relayport_tools.catalogue.plans import assign_plan, create_plan, update_plan
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.models import ToolSwitch
from relayport_tools.sources.connections.changes import create_connection
from relayport_tools.sources.models import Source
from tests.fixtures.calls import MANAGER, TESTER
from tests.fixtures.forms import OpenForm
from tests.fixtures.members import as_member, make_member
from tests.fixtures.portal import signed_in_member
from tests.fixtures.waiting import wait_until
from tests.platform.console import records

READ, WRITE = "inventory.get", "inventory.adjust"
NONE_ON = "conflict"
SKU = {"sku": "TEST-1"}
ADJUSTMENT = SKU | {"delta": 1, "reason": "Count"}


@pytest.fixture
def olga(acme):
    return make_member(acme, "u_olga", "owner")


@pytest.fixture
def browser(olga):
    return signed_in_member(olga)


def url(name, *arguments):
    return portal_url(name, "acme", *arguments)


def send(browser, name, /, *arguments, **values):
    return OpenForm(browser, url(name, *arguments)).send(**values)


def secret_on(response):
    return html.unescape(re.search(r"data-secret.*?<code>(.*?)</code>", response.text, re.S)[1])


def test_an_owner_adds_edits_and_deactivates_a_person(acme, browser):
    send(browser, "person-add", name="<b>Ann</b>", actor_id="u_ann", email="ann@acme.example")
    ann = acme.tenant.members.get(actor_id="u_ann")
    assert "&lt;b&gt;Ann" in browser.get(url("people"), {"q": "ann"}).text
    connector = as_member(acme, ann)
    send(browser, "person", ann.pk, access="approver", active=None)
    ann.refresh_from_db()
    assert (ann.access, ann.active) == ("approver", False)
    assert connector.call(READ, SKU).status == 401


@pytest.mark.parametrize("change", [{"active": None}, {"access": "approver"}])
def test_the_last_owner_who_can_act_stays(acme, olga, browser, change):
    make_member(acme, "u_gone", "owner", active=False)
    make_member(acme, "u_blocked", "owner")
    block_person(TESTER, acme.tenant, actor_id="u_blocked")
    assert "last active owner" in send(browser, "person", olga.pk, **change).text
    make_member(acme, "u_next", "owner")
    assert send(browser, "person", olga.pk, **change).status_code == 302


@pytest.mark.parametrize("address", ["ann@acme.example", ""])
def test_an_owner_cannot_redirect_another_persons_mail(acme, browser, address):
    ann = make_member(acme, email=address)
    assert send(browser, "person", ann.pk, email="olga2@acme.example").context["form"].errors
    ann.refresh_from_db()
    assert ann.email == address


def test_another_persons_link_goes_only_by_mail(acme, olga, browser, monkeypatch):
    ann = make_member(acme)
    monkeypatch.setattr("relayport.portal.owner.people.can_send_mail", lambda: False)
    assert "No mail server" in browser.post(url("person-link", ann.pk)).text
    assert not ann.sign_in_links.exists()
    monkeypatch.setattr("relayport.portal.owner.people.can_send_mail", lambda: True)
    assert "secret=" not in send(browser, "person-link", ann.pk, follow=True).text
    wait_until(lambda: mail.outbox)
    assert mail.outbox[0].to == [ann.email]
    assert "secret=" in secret_on(send(browser, "person-link", olga.pk))


def test_a_new_token_holds_its_writes_until_it_is_revoked(acme, browser):
    secret = secret_on(send(browser, "token-issue", name="Script", scopes=["read", "write"]))
    before, script = acme.on_hand(), acme.holding(secret)
    assert script.call(WRITE, ADJUSTMENT, key="k1")["approval"]["status"] == "pending"
    assert acme.on_hand() == before
    send(browser, "token-revoke", Token.objects.get(name="Script").pk)
    assert script.call(READ, SKU).status == 401


def test_issuing_and_rotating_gain_no_calls_and_lift_no_hold(acme, browser):
    given = update_token(
        TESTER, acme.tenant.tokens.get(), rate_limit_per_minute=3, hold_writes=True
    )
    more = {"rate_limit_per_minute": 9000, "counts_under": "mine", "hold_writes": None}
    pages = [
        send(browser, "token-issue", name="One", scopes="read", **more),
        send(browser, "token-rotate", given.pk, **more),
        send(browser, "token-issue", name="Two", scopes="read", **more),
    ]
    holders = [acme, *(acme.holding(secret_on(page)) for page in pages)]
    assert [each.call(READ, SKU).outcome for each in holders] == ["ok"] * 3 + ["rate_limited"]
    assert [t.hold_writes for t in Token.objects.filter(name=given.name)] == [True, True]


def test_a_members_token_cannot_be_rotated_into_the_owners_hands(acme, browser):
    ann = make_member(acme)
    as_member(acme, ann)
    response = browser.post(url("token-rotate", ann.tokens.get().pk), {"overlap": 1})
    assert response.status_code == 404


def switch_on(browser, *names):
    browser.post(url("tools"), {"on": names})


def test_an_owner_switches_back_on_only_what_the_plan_or_staff_give(acme, browser):
    ToolSwitch.objects.all().delete()
    plan = create_plan(TESTER, name="Basic", tools=[READ, "orders.get"])
    assign_plan(TESTER, acme.tenant, plan)
    switch_tools(TESTER, [acme.tenant], ["orders.search"], enabled=True)
    given = [READ, "orders.get", "orders.search"]

    switch_on(browser)
    assert acme.manifest().code == NONE_ON
    switch_on(browser, *given, WRITE)
    assert acme.manifest().code == NONE_ON
    switch_on(browser, *given)
    assert acme.tool_names() == given
    update_plan(TESTER, plan, tools=[READ])
    assert acme.tool_names() == [READ, "orders.search"]

    switch_on(browser)
    update_plan(TESTER, plan, tools=[])
    switch_tools(TESTER, [acme.tenant], ["orders.search"], enabled=False)
    for name in given:
        switch_on(browser, name)
        assert acme.manifest().code == NONE_ON


def test_an_owner_frees_a_write_and_holds_it_again(acme, browser):
    ann, before = as_member(acme, make_member(acme)), acme.on_hand()
    send(browser, "tools", freed=[WRITE])
    ann.call(WRITE, ADJUSTMENT, key="k1")
    send(browser, "tools", freed=None)
    ann.call(WRITE, ADJUSTMENT, key="k2")
    assert acme.on_hand() == before + 1


def test_an_endpoints_life(acme, browser, receiver):
    acme.tenant.outbound_allow = ["127.0.0.1/32"]
    acme.tenant.save()
    first = secret_on(send(browser, "endpoint-add", url=receiver.url, headers="X-Key: hidden"))
    endpoint = acme.tenant.endpoints.get()
    assert "hidden</" not in browser.get(url("endpoint", endpoint.pk)).text
    send(browser, "endpoint", endpoint.pk, description="Orders")
    send(browser, "endpoint-test", endpoint.pk)
    assert secret_on(send(browser, "endpoint-rotate", endpoint.pk)) != first
    endpoint.refresh_from_db()
    assert (endpoint.description, endpoint.header_names) == ("Orders", ["X-Key"])
    assert endpoint.deliveries.count() == 1
    send(browser, "endpoint-delete", endpoint.pk)
    assert not acme.tenant.endpoints.exists()


def test_of_a_connection_only_the_credential_is_shown_or_changed(acme, browser, receiver):
    acme.tenant.outbound_allow = ["127.0.0.1/32"]
    acme.tenant.save()
    source = Source.objects.create(name="shop", kind="openapi")
    base_url = f"{receiver.url.rstrip('/')}/confined"
    kept = {"base_url": base_url, "headers": {"X-Confined": "confined"}}
    made = create_connection(TESTER, acme.tenant, source, auth="bearer", secret="old", **kept)
    moved = {"base_url": receiver.url, "headers": "A: b", "remove_headers": "on", "auth": "none"}
    shown = [send(browser, "connection", made.pk, follow=True, secret="new-one", **moved)]
    stored = acme.tenant.connections.get()
    assert stored.plain("secret") == "new-one"
    assert {"base_url": stored.base_url, "headers": stored.headers} == kept
    shown += [browser.get(url("connection", made.pk)), browser.get(url("log"))]
    for entry in AuditEntry.objects.filter(tool__startswith="connection."):
        shown.append(browser.get(url("log-entry", entry.pk)))
    assert {page.status_code for page in shown} == {200}
    assert not [page for page in shown if re.search("confined|new-one", page.text, re.I)]


def test_the_log_its_stories_and_its_export_are_one_tenants(acme, globex, browser):
    for connector in (acme, globex):
        actor = MANAGER | {"name": f"Clerk of {connector.slug}"}
        connector.call(WRITE, ADJUSTMENT, key="k1", approval="a/1", actor=actor)
    export = b"".join(send(browser, "log-export").streaming_content).decode()
    assert json.loads(export.partition("\n")[0])["format"] == "relayport-audit/1"
    texts = [
        export,
        browser.get(url("log"), {"tenant": "globex"}).text,
        browser.get(url("log"), {"q": WRITE}).text,
        browser.get(url("story", "a/1")).text,
    ]
    assert all("Clerk of acme" in text and "Clerk of globex" not in text for text in texts)
    assert "Clerk of acme" not in browser.get(url("log"), {"q": READ}).text
    assert browser.get(url("log"), {"cursor": "x"}).status_code == 400
    assert browser.get(url("log"), {"since": "x"}).context["filters"].errors


def test_another_tenants_records_are_not_found(globex, browser):
    person, token = make_member(globex), records.token(globex)
    entry = AuditEntry.objects.filter(tenant=globex.tenant).first()
    pages = {"person": person, "person-link": person, "token-rotate": token, "token-revoke": token}
    for name, record in pages.items():
        assert browser.post(url(name, record.pk), {"overlap": 1}).status_code == 404
    assert browser.get(url("log-entry", entry.pk)).status_code == 404
