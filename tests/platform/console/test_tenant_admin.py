"""The list of tenants, its actions, onboarding, and pickers."""

import csv
import html
import io
import json
import re
import shlex

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from relayport import lifecycle, onboarding
from relayport.console.base.fields import TenantField, TenantsField
from relayport.console.links import admin_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.credentials.clients import create_client
from relayport_tenants.models import Tenant, Token
from relayport_tools.catalogue.plans import assign_plan, create_plan
from relayport_tools.models import Subscription
from tests.fixtures.calls import TESTER, Connector
from tests.fixtures.console import signed_in
from tests.fixtures.forms import OpenForm


def plan(name, *tools):
    return create_plan(TESTER, name=name, tools=tools or ["orders.search"])


def plans():
    return dict(Subscription.objects.values_list("tenant__slug", "plan__name"))


def action_form(client, action, tenants, url=None, **more):
    url, ticked = url or admin_url(Tenant), [tenant.pk for tenant in tenants]
    asked = client.post(url, {"action": action, "index": 0, "_selected_action": ticked, **more})
    return OpenForm(client, url, asked)


def lines(download):
    return list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))


def test_an_open_form_does_not_put_back_the_old_plan(as_admin, api, acme):
    assign_plan(TESTER, acme.tenant, plan("Basic"))
    form = OpenForm(as_admin, admin_url(acme.tenant))
    api.patch("tenants/acme/", {"plan": plan("Gold").name, "sandbox": True})

    page = form.send(name="Renamed", follow=True)
    assert Tenant.objects.values_list("name", "sandbox").get() == ("Renamed", True)
    assert plans() == {"acme": "Gold"}
    assert "changed after you opened it" in page.text
    OpenForm(as_admin, admin_url(acme.tenant)).send(plan="")
    assert plans() == {}


def test_staff_of_one_tenant_cannot_edit_what_reaches_beyond_it(acme):
    form = OpenForm(signed_in("admin", [acme.tenant]), admin_url(acme.tenant))
    form.send(name="Renamed", external_id="2", outbound_allow="10.0.0.0/8")
    saved = Tenant.objects.values_list("name", "external_id", "outbound_allow").get()
    assert saved == ("Renamed", acme.tenant.external_id, [])


def test_moving_to_a_plan_has_no_default(as_admin, acme, globex):
    basic, gold = plan("Basic"), plan("Gold")
    for each in (acme, globex):
        assign_plan(TESTER, each.tenant, basic)
    form = action_form(as_admin, "MoveToPlan", [acme.tenant])
    assert "plan" in form.send().context["form"].errors
    assert plans() == {"acme": "Basic", "globex": "Basic"}
    form.send(plan=gold.pk)
    assert plans() == {"acme": "Gold", "globex": "Basic"}
    listed = as_admin.get(admin_url(Tenant, plan="Gold")).context["cl"].result_list
    assert list(listed) == [acme.tenant]
    form.send(plan="none")
    assert plans() == {"globex": "Basic"}


def test_issued_tokens_work_and_a_double_click_gets_the_same_file(as_admin, db):
    names = {"huadong": "华东; 贸易", "sum": "=1+1", "unticked": "Other"}
    tenants = [Tenant.objects.create(slug=slug, name=name) for slug, name in names.items()]
    assign_plan(TESTER, tenants[0], plan("Basic"))
    form = action_form(as_admin, "IssueTokens", tenants[:2])
    first, second = form.send(read_only="on"), form.send(read_only="on")

    assert first.content == second.content and "no-store" in second["Cache-Control"]
    assert second["Content-Disposition"].startswith("attachment")
    huadong, formula = lines(first)
    assert (huadong["name"], formula["name"]) == ("华东; 贸易", "'=1+1")
    assert huadong["mcp_url"].endswith("/t/huadong/mcp")
    assert Connector("huadong", huadong["token"]).tool_names() == ["orders.search"]
    assert Connector("huadong", formula["token"]).manifest().status == 401
    assert list(Token.objects.values_list("scopes", flat=True)) == [["read"]] * 2
    logged = AuditEntry.objects.filter(tool="token.issue").values()
    assert len(logged) == 2 and huadong["token"] not in str(list(logged))


def test_actions_reach_all_that_match_with_no_query_for_each(as_admin, acme, monkeypatch):
    new = Tenant.objects.bulk_create(Tenant(slug=f"t{n}", name="Sample") for n in range(120))
    url, gold = admin_url(Tenant, token="none"), plan("Gold")
    move = action_form(as_admin, "MoveToPlan", new[:1], url, select_across=1)
    issue = action_form(as_admin, "IssueTokens", new[:1], url, select_across=1)
    with monkeypatch.context() as patch:
        patch.setattr(onboarding, "MAX_TOKENS_AT_ONCE", 119)
        assert "at most 119 tenants" in issue.send().text

    with CaptureQueriesContext(connection) as queries:
        move.send(plan=gold.pk)
        issued = lines(issue.send())
    assert {line["slug"] for line in issued} == {each.slug for each in new} == plans().keys()
    assert len({line["token"] for line in issued}) == 120 > len(queries)
    assert not as_admin.get(url).context["cl"].result_list


def test_no_token_means_nothing_that_works(api, as_admin, db):
    for slug in ("live", "revoked", "expired", "oauth"):
        onboarding.onboard(TESTER, slug=slug, name=slug)
    Tenant.objects.create(slug="new", name="New")
    Token.objects.filter(tenant__slug="expired").update(expires_at="2020-01-01T00:00Z")
    Token.objects.filter(tenant__slug__in=["revoked", "oauth"]).update(
        revoked_at="2020-01-01T00:00Z"
    )
    create_client(TESTER, Tenant.objects.get(slug="oauth"), name="OrgRelay")

    for wanted, slugs in {"none": ["expired", "new", "revoked"], "live": ["live", "oauth"]}.items():
        assert [
            t["slug"] for t in api.get("tenants/", {"token": wanted}).json()["results"]
        ] == slugs
        page = as_admin.get(admin_url(Tenant, token=wanted))
        assert [tenant.slug for tenant in page.context["cl"].result_list] == slugs
    for mistyped in ({"token": "no"}, {"plan": "Platinum"}):
        assert api.get("tenants/", mistyped).json()["error"]["fields"].keys() == mistyped.keys()


def test_a_slug_follows_only_a_name_that_it_can_spell(as_admin, api, db):
    form = OpenForm(as_admin, admin_url(Tenant, "add"))
    for name in ("上海3号仓库", "ABC贸易", "Склад 7", "Straße", "!!!"):
        assert "please type one" in form.send(name=name).text
    assert "slug" in api.post("onboard/", {"name": "上海3号仓库"}).json()["error"]["fields"]
    assert not Tenant.objects.exists()

    form.send(name="Café Müller & Co.")
    form.send(name="上海3号仓库", slug="SH-3")
    assert {tenant.slug for tenant in Tenant.objects.all()} == {"cafe-muller-co", "sh-3"}
    assert lifecycle.onboard(17, name="上海3号仓库").tenant.slug == "17"
    by_name = lifecycle.onboard("上海3号仓库", name="上海3号仓库").tenant
    assert re.fullmatch("3-[0-9a-f]{8}", by_name.slug)


def test_the_curl_line_of_a_new_tenant_shows_as_a_call(as_admin, db):
    chosen = plan("Basic", "orders.create", "orders.get", "orders.search")
    form = OpenForm(as_admin, admin_url(Tenant, "add"))
    page = form.send(name="Initech", plan=chosen.pk, external_id="1")
    _, url, _, bearer, _, _, _, body = shlex.split(
        html.unescape(re.search(r">(curl [^<]+)<", page.text)[1])
    )
    headers = dict([bearer.split(": ")])
    answer = Client().post(url, json.loads(body), "application/json", headers=headers)
    assert answer.status_code == 200
    assert AuditEntry.objects.get(tenant_slug="initech", tool="orders.search").outcome == "ok"
    assert "not logged as a call" not in page.text
    assert "not logged as a call" in form.send(name="No tools").text


def test_pickers_take_displayed_names(db):
    names = {
        "maju": "Maju Jaya, PT",
        "jaya": "Maju Jaya",
        "sh3": "上海3号仓库（东）",
        "ural": "Склад  Урал",
        "twin-1": "Twin",
        "twin-2": "TWIN",
        "other": "maju",
    }
    Tenant.objects.bulk_create(Tenant(slug=slug, name=name) for slug, name in names.items())
    one, many = TenantField(), TenantsField()
    one.tenants = many.tenants = Tenant.objects.all()

    typed = {"maju": "maju", " maju jaya,pt ": "maju", "Maju Jaya": "jaya", "SH3": "sh3"}
    typed |= {"上海3号仓库(东)": "sh3", "склад урал": "ural"}
    assert {text: one.clean(text).slug for text in typed} == typed
    found = many.clean("Maju Jaya, PT，上海3号仓库（东）, twin-1 ural")
    assert {tenant.slug for tenant in found} == {"maju", "sh3", "twin-1", "ural"}
    with pytest.raises(ValidationError, match="twin-1, twin-2"):
        one.clean("Twin")
    with pytest.raises(ValidationError, match="no tenant Maju Mundur"):
        many.clean("ural, Maju Mundur")

    one.tenants = Tenant.objects.filter(slug="twin-2")
    assert one.clean("Twin").slug == "twin-2"
    with pytest.raises(ValidationError, match="no tenant Maju Jaya"):
        one.clean("Maju Jaya")
