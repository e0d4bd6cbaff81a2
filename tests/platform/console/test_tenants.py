"""Tenants, tokens and switches, by what they do to the very next call."""

import html
import re

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from relayport.console.links import admin_url
from relayport_events.models import Endpoint, Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.errors import our_fault
from relayport_tenants.models import Tenant, Token
from relayport_tools.jobs.models import Job
from tests.fixtures.calls import Connector
from tests.fixtures.console import signed_in
from tests.platform.console import records

NEW = {"name": "Initech Ltd", "timezone": "Asia/Jakarta", "language": "id"}


def link(page, relation):
    return html.unescape(re.search(rf'rel="{relation}" href="([^"]+)"', page.text)[1])


def test_onboarding_gives_a_working_token_once(as_admin, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    more = {"plan": records.plan().pk, "event_url": "http://127.0.0.1:9/"}
    page = as_admin.post(admin_url(Tenant, "add"), NEW | more)

    token = re.search(r"Bearer (\w[\w-]+)", page.text)[1]
    assert Connector("initech-ltd", token).tool_names() == ["orders.search"]
    assert "whsec_" in page.text and "claude mcp add" in page.text and "codex mcp add" in page.text
    assert "no-store" in page["Cache-Control"]
    assert token not in as_admin.get("/admin/tenants/initech-ltd/").text
    assert token not in str(list(AuditEntry.objects.values()))


def test_a_refused_event_url_leaves_no_half_made_tenant(as_admin):
    page = as_admin.post(admin_url(Tenant, "add"), NEW | {"event_url": "http://10.0.0.1/"})
    assert "RELAYPORT_OUTBOUND_ALLOW" in page.text
    assert not Tenant.objects.exists()


def test_rotating_revoking_and_suspending(api, acme):
    made = api.post("tenants/acme/tokens/", {"name": "OrgRelay", "scopes": ["read"]}).json()
    rotated = api.post(f"tenants/acme/tokens/{made['id']}/rotate/").json()
    old, new = acme.holding(made["token"]), acme.holding(rotated["token"])
    assert (old.manifest().status, new.manifest().status) == (200, 200)
    assert "token" not in api.get(f"tenants/acme/tokens/{made['id']}/").json()

    api.post(f"tenants/acme/tokens/{made['id']}/revoke/")
    api.patch("tenants/acme/", {"status": "suspended"})
    assert (old.manifest().status, new.manifest().status) == (401, 403)

    [change] = api.get("tenants/acme/audit/", {"tool": "tenant.update"}).json()["results"]
    assert change["arguments"] == {"before": {"status": "active"}, "after": {"status": "suspended"}}


def test_no_token_or_key_is_given_an_expiry_that_has_passed(api, as_admin, acme):
    token = acme.tenant.tokens.get()
    past = {"name": "late", "expires_at": "2020-01-01T00:00"}
    for refusal in (
        api.post("tenants/acme/tokens/", past),
        api.patch(f"tenants/acme/tokens/{token.pk}/", past),
        api.post("api-keys/", past | {"role": "admin", "all_tenants": True}),
    ):
        assert refusal.json()["error"]["fields"] == {"expires_at": ["This time has passed."]}
    form = past | {"scopes": "read", "rate_limit_per_minute": 60}
    page = as_admin.post(admin_url(Token, "add", tenant="acme"), form)
    assert page.context["adminform"].form.errors == {"expires_at": ["This time has passed."]}

    acme.tenant.tokens.update(expires_at="2020-01-01T00:00Z")
    renaming = {"name": "old", "expires_at": "2020-01-01T00:00Z"}
    assert api.patch(f"tenants/acme/tokens/{token.pk}/", renaming).status_code == 200


def test_the_grid_says_why_each_tool_is_on_or_off(api, as_admin):
    api.post("plans/", {"name": "Basic", "tools": ["orders.search", "orders.get", "orders.create"]})
    token = api.post("onboard/", {"slug": "initech", "plan": "basic"} | NEW).json()["token"]
    api.patch("tenants/initech/tools/orders.get/", {"enabled": False})
    api.patch("tenants/initech/tools/inventory.get/", {"enabled": True})
    api.patch("tools/orders.create/", {"withdrawn": True})

    assert Connector("initech", token).tool_names() == ["inventory.get", "orders.search"]
    states = {row["name"]: row for row in api.get("tenants/initech/tools/").json()["results"]}
    names = ("orders.search", "orders.get", "orders.create", "inventory.get", "products.search")
    explanations = {states[name]["explanation"] for name in names}
    grid = html.unescape(as_admin.get("/admin/tenants/initech/tools/").text)
    assert len(explanations) == 5 and all(each in grid for each in explanations)


@pytest.fixture
def many(db):
    Tenant.objects.bulk_create(
        Tenant(slug=f"t{n:03}", name=f"Sample {n}", status="suspended" if n % 2 else "active")
        for n in range(160)
    )


def test_the_second_page_keeps_the_filter_and_search_covers_all_rows(as_admin, many):
    first = as_admin.get(admin_url(Tenant, status="suspended"))
    second = as_admin.get(admin_url(Tenant) + link(first, "next"))
    shown = second.context["cl"].result_list
    assert [row.slug for row in shown] == [f"t{n}" for n in range(101, 160, 2)]
    assert "t158" in as_admin.get(admin_url(Tenant, q="sample 158")).text


def test_a_toggle_returns_to_the_filtered_list(as_admin, acme):
    grid = "/admin/tenants/acme/tools/?q=orders"
    action = re.search(r'formaction="([^"]*orders\.get[^"]*)"', as_admin.get(grid).text)[1]
    assert as_admin.post(html.unescape(action), {"enabled": "off"}).url == grid
    assert acme.call("orders.get").code == "unknown_tool"


def test_pickers_and_filters_name_no_other_tenant(acme, globex):
    limited = signed_in("admin", [acme.tenant])
    choices = limited.get("/admin/tenant-choices/").json()["results"]
    assert [choice["slug"] for choice in choices] == ["acme"]
    for page in (AuditEntry, Job, Event, Token):
        hidden, missing = (limited.get(admin_url(page, tenant=s)) for s in ("globex", "nobody"))
        assert "There is no tenant globex" in hidden.text
        assert "There is no tenant nobody" in missing.text


@pytest.mark.parametrize("page", [Tenant, AuditEntry, Token, Event, Endpoint, Job])
def test_a_list_counts_nothing_and_offers_no_list_of_every_tenant(as_admin, many, page):
    with CaptureQueriesContext(connection) as queries:
        text = as_admin.get(admin_url(page)).text
    assert not [query for query in queries if "COUNT(" in query["sql"]]
    assert "t159" not in text


def test_a_fault_of_ours_is_json_that_gives_nothing_away(api, caplog):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE relayport_tools_plan RENAME TO private_name")
    with transaction.atomic():
        response = api.get("plans/")
        transaction.set_rollback(True)
    assert (response.status_code, response.json()["error"]["code"]) == (500, "internal_error")
    assert "relayport_tools_plan" not in response.text
    [reference] = re.findall(r"Reference: (\S+)", caplog.text)
    assert response.json()["error"]["message"] == our_fault(reference).message
