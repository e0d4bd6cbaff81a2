import io
import json
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.contrib.auth import get_user_model
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.test import Client

from relayport import sdk
from relayport.console.audit.erasing import erase_person
from relayport.console.links import admin_url
from relayport.console.offboarding.archive import export_tenant_data
from relayport.console.offboarding.deletion import delete_tenant
from relayport.portal.oauth.grants import give_grant
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.members.access import check_member_hook, check_with_host, member_of_user
from relayport_tenants.models import BlockedActor, Member
from relayport_tools.approvals.deciding import reject
from relayport_tools.jobs.models import Approval
from tests.fixtures.calls import TESTER
from tests.fixtures.members import as_member, make_member
from tests.fixtures.portal import signed_in_member

MEMBERS = "tenants/acme/members/"
WRITE = {"sku": "TEST-1", "delta": -1, "reason": "sample"}


def ask(connector):
    answer = connector.call("inventory.adjust", WRITE, key=str(uuid4()))
    return Approval.objects.get(public_id=answer["approval"]["id"])


def is_in(browser):
    page = browser.get("/portal/acme/connect/")
    return page.status_code == 200


def opens(link):
    browser = Client()
    browser.post(link[link.index("/portal/") :])
    return is_in(browser)


def test_a_member_is_added_changed_found_and_signed_in(acme, globex, api):
    make_member(globex, email="Ann@Acme.example")
    ann = api.post(MEMBERS, {"actor_id": "u_1", "name": "Ann", "email": "Ann@Acme.example"}).json()
    assert (ann["access"], ann["active"]) == ("member", True)
    assert api.patch(f"{MEMBERS}{ann['id']}/", {"access": "owner"}).json()["access"] == "owner"
    [found] = api.get(MEMBERS, {"email": "ann@acme.EXAMPLE", "access": "owner"}).json()["results"]
    assert found["id"] == ann["id"]
    assert api.get(MEMBERS, {"active": "false"}).json()["results"] == []
    url = api.post(f"{MEMBERS}{ann['id']}/link/").json()["url"]
    assert url.startswith("http")
    assert (opens(url), opens(url)) == (True, False)
    logged = AuditEntry.objects.filter(tenant=acme.tenant, tool__startswith="member.")
    assert {entry.tool for entry in logged} == {"member.add", "member.update", "member.link"}


def test_bad_values_are_refused_by_name(acme, api):
    ann = make_member(acme)
    for field, value in [
        ("actor_id", "u_ann"),
        ("actor_id", "staff:demo"),
        ("actor_id", "erased:" + "0" * 64),
        ("email", ann.email.upper()),
        ("access", "admin"),
        ("name", "a\0b"),
    ]:
        refusal = api.post(MEMBERS, {"actor_id": "u_2", "name": "Sample", field: value})
        assert (refusal.status_code, field in refusal.text) == (400, True)
    assert api.patch(f"{MEMBERS}{ann.pk}/", {"actor_id": "u_3"}).status_code == 400
    for target in ("https://other.example/", "//other.example/", "/\\other.example", "inbox"):
        assert api.post(f"{MEMBERS}{ann.pk}/link/", {"next": target}).status_code == 400
    with pytest.raises(ValidationError):
        sdk.update_member(acme.tenant, "u_ann", role="a\0b")
    assert list(Member.objects.values_list("actor_id", "role")) == [("u_ann", "")]


@pytest.mark.parametrize("way", ["api", "admin", "sdk", "api block", "admin block"])
def test_putting_someone_out_ends_all_that_they_hold_for_good(acme, api, as_admin, way):
    ann = make_member(acme)
    hers, browser = as_member(acme, ann), signed_in_member(ann)
    approval, link = ask(hers), sdk.sign_in_link(acme.tenant, "u_ann")
    colleague = as_member(acme, make_member(acme, "u_bo"))
    assert is_in(browser)
    if way == "api":
        api.patch(f"{MEMBERS}{ann.pk}/", {"active": False})
    elif way == "admin":
        as_admin.post(admin_url(ann), {"name": ann.name, "email": ann.email, "access": "member"})
    elif way == "sdk":
        sdk.update_member(acme.tenant, "u_ann", active=False)
    elif way == "api block":
        api.post("tenants/acme/blocked/", {"actor_id": "u_ann"})
    else:
        as_admin.post(admin_url(BlockedActor, "add", tenant="acme"), {"actor_id": "u_ann"})
    assert api.post(f"{MEMBERS}{ann.pk}/link/").status_code == 400

    BlockedActor.objects.all().delete()
    sdk.update_member(acme.tenant, "u_ann", active=True)
    approval.refresh_from_db()
    assert approval.status != "pending"
    assert hers.call("orders.search").outcome == "unauthorized"
    assert (is_in(browser), opens(link)) == (False, False)
    assert opens(sdk.sign_in_link(acme.tenant, "u_ann"))
    assert colleague.call("orders.search").outcome == "ok"


def test_a_new_address_ends_the_links_sent_to_the_old_one(acme):
    make_member(acme)
    link = sdk.sign_in_link(acme.tenant, "u_ann")
    sdk.update_member(acme.tenant, "u_ann", email="new@acme.example")
    assert not opens(link)


def test_the_sdk_joins_the_callers_transaction(acme):
    with transaction.atomic():
        first = sdk.add_member(acme.tenant, 7, name="Sample", email=None)
        assert sdk.add_member(acme.tenant, "7", name="Other").name == first.name
        transaction.set_rollback(True)
    assert sdk.update_member(acme.tenant, 7, active=False) is None
    assert not AuditEntry.objects.filter(tool="member.add")


def test_held_writes_can_be_asked_for_in_the_api_and_the_sdk(acme, api):
    make_member(acme, access="owner")
    terms = {"name": "Held", "scopes": ["read", "write"], "hold_writes": True}
    assert api.post("tenants/acme/tokens/", terms).json()["hold_writes"] is True
    assert api.post("tenants/acme/clients/", terms).json()["hold_writes"] is True
    assert ask(acme.holding(sdk.issue_token(acme.tenant, **terms))).status == "pending"


def test_the_hosts_hook_is_asked_again_on_each_call(acme, settings):
    user = get_user_model().objects.create_user("kim")
    seats = {user.pk: {"name": "", "email": None, "role": "clerk"}}
    settings.RELAYPORT_MEMBER_HOOK = lambda user, tenant: seats.get(user.pk)
    assert member_of_user(SimpleNamespace(user=AnonymousUser()), acme.tenant) is None
    kim = member_of_user(SimpleNamespace(user=user), acme.tenant)
    assert (kim.actor_id, kim.name) == (str(user.pk), "kim")
    hers = as_member(acme, kim)

    seats[user.pk]["role"] = "manager"
    assert hers.call("orders.search").outcome == "ok"
    assert Member.objects.get().role == "manager"
    assert as_member(acme, make_member(acme)).call("orders.search").outcome == "forbidden"
    seat = seats.pop(user.pk)
    assert hers.call("orders.search").outcome == "forbidden"

    seats[user.pk] = seat
    sdk.update_member(acme.tenant, user.pk, active=False)
    assert member_of_user(SimpleNamespace(user=user), acme.tenant) is None


def test_the_manuals_hook_makes_a_member(acme, settings):
    manual = (Path(__file__).parents[3] / "docs/members.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names)
    settings.RELAYPORT_MEMBER_HOOK = names["RELAYPORT_MEMBER_HOOK"]
    user = get_user_model().objects.create_user("kim", "kim@acme.example", first_name="Kim")
    seat = SimpleNamespace(first=lambda: SimpleNamespace(access="approver"))
    user.seats = SimpleNamespace(filter=lambda company_id: seat)
    kim = member_of_user(SimpleNamespace(user=user), acme.tenant)
    assert (kim.name, kim.email, kim.access) == ("Kim", "kim@acme.example", "approver")


def test_no_hook_costs_nothing_and_a_wrong_one_stops_the_start(
    db, settings, django_assert_num_queries
):
    with django_assert_num_queries(0):
        assert check_with_host(1) is None
    settings.RELAYPORT_MEMBER_HOOK = "mysite.member_of"
    assert "must be a function" in check_member_hook()[0].msg


def exported(tenant):
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export_tenant_data(TESTER, tenant))))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def test_erasure_leaves_nothing_of_a_member(acme):
    ann = make_member(acme, "u_annika", "approver")
    owner, bo = make_member(acme, "u_owner", "owner"), make_member(acme, "u_bo")
    hers = as_member(acme, ann)
    reject(ask(as_member(acme, bo)), ann, note="No. Annika")
    reject(ask(hers), owner, note="Not today, Annika")
    hers.call("inventory.adjust", WRITE | {"delta": -2}, key="k2")
    sdk.update_member(acme.tenant, "u_annika", name="Annika Renamed")
    sdk.sign_in_link(acme.tenant, "u_annika")
    with pytest.raises(ValidationError):
        erase_person(TESTER, open_chain(acme.tenant), "u_annika", "for u_annika")
    assert hers.call("orders.search").outcome == "ok"

    erase_person(TESTER, open_chain(acme.tenant), "u_annika")
    files = exported(acme.tenant)
    assert [
        line for text in files.values() for line in text.splitlines() if "annika" in line.lower()
    ] == []
    assert (Member.objects.count(), Approval.objects.count()) == (2, 3)
    assert hers.call("orders.search").outcome == "unauthorized"


def test_offboarding_exports_and_deletes_members_and_approvals(acme, globex):
    ann, staying = make_member(acme), make_member(globex)
    approval = ask(as_member(acme, ann))
    assert opens(sdk.sign_in_link(acme.tenant, "u_ann"))
    client = {"client_id": "c", "client_name": "Sample", "redirect_uri": "http://127.0.0.1:9/"}
    grant = give_grant(ann, scopes=["read"], code="code", code_challenge="c" * 43, **client)
    sdk.suspend(acme.tenant)
    files = exported(acme.tenant)
    for table in ("oauthgrant", "signinlink"):
        row = json.loads(files[f"tables/relayport_portal.{table}.jsonl"])
        assert not [name for name in row if name.endswith(("hash", "challenge"))]
    assert json.loads(files["tables/relayport_tenants.member.jsonl"])["email"] == ann.email
    row = json.loads(files["tables/relayport_jobs.approval.jsonl"])
    assert (row["public_id"], "fingerprint" in row) == (approval.public_id, False)
    delete_tenant(TESTER, acme.tenant, confirm="acme")
    assert (list(Member.objects.all()), Approval.objects.count()) == ([staying], 0)
    assert not type(grant).objects.exists()
