import pytest

from relayport.console.links import admin_url, page_url
from relayport_tenants.models import Tenant
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.availability import tool_states
from relayport_tools.catalogue.plans import assign_plan, create_plan
from relayport_tools.catalogue.switches import switch_tools, withdraw_tool
from relayport_tools.models import IdempotencyKey, Plan
from relayport_tools.sources.connections.changes import create_connection
from tests.fixtures.calls import TESTER
from tests.fixtures.console import api_client, signed_in
from tests.fixtures.forms import OpenForm
from tests.tools.sources.shop import import_shop


@pytest.fixture
def theirs(acme, globex, settings):
    """The name of a tool whose source only globex is connected to."""
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    create_connection(TESTER, globex.tenant, import_shop().source, base_url="http://127.0.0.1:9/")
    return next(name for name, tool in registry.all_tools().items() if tool.source)


def test_staff_of_one_tenant_see_no_other_customers_tools(acme, globex, theirs):
    shared = create_plan(TESTER, name="Shared", tools=["orders.get", theirs])
    private = create_plan(TESTER, name="Globex special", tools=["orders.get", theirs])
    assign_plan(TESTER, acme.tenant, shared)
    client, api = signed_in("admin", [acme.tenant]), api_client("admin", [acme.tenant])
    pages = [
        f"{page_url('tools')}?q={theirs[:-1]}",
        f"{page_url('tenant-tools', 'acme')}?q={theirs[:-1]}",
        page_url("tool", "orders.get"),
        page_url("switch-tools"),
        admin_url(Plan),
        admin_url(shared),
    ]
    paths = ["tools/", "tools/orders.get/", "tenants/acme/tools/", "plans/", f"plans/{shared.pk}/"]
    for answer in (*map(client.get, pages), *map(api.get, paths)):
        assert answer.status_code == 200
        assert theirs not in answer.text
        assert private.name not in answer.text
    assert api.get(f"plans/{shared.pk}/").json()["tools"] == ["orders.get"]

    pages = [page_url("tool", theirs), page_url("try-tool", "acme", theirs), admin_url(private)]
    paths = [f"tools/{theirs}/", f"tenants/acme/tools/{theirs}/", f"plans/{private.pk}/"]
    assert {a.status_code for a in (*map(client.get, pages), *map(api.get, paths))} == {404}
    switch = {"tools": [theirs], "tenants": ["acme"], "enabled": True}
    assert "No such tool" in api.post("switch-tools/", switch).text
    assert api_client("auditor", [globex.tenant]).get(f"tools/{theirs}/").status_code == 200


def test_a_tool_that_stays_off_is_not_called_switched(acme, as_admin, theirs):
    def switch(*tools, enabled="on"):
        form = {"tools": tools, "enabled": enabled}
        return as_admin.post(page_url("tenant-tools-switch", "acme"), form, follow=True).text

    withdraw_tool(TESTER, "orders.get")
    page = switch(theirs, "orders.get")
    assert "Switched 1 tool" not in page
    assert "Switched 2 tools" not in page
    assert f"Still off: {theirs}. This tenant has no connection" in page
    assert "Still off: orders.get. Off for everyone." in page
    assert "Switched 1 tool." in switch("orders.search", enabled="off")

    form = {"tools": [theirs], "tenants": "acme, globex", "enabled": "on"}
    page = as_admin.post(page_url("switch-tools"), form, follow=True).text
    assert "Switched for 1 tenant." in page
    assert "stay off where it has no connection: acme." in page


def test_an_open_limits_form_saves_only_what_was_touched(acme, as_admin):
    form = OpenForm(as_admin, page_url("tenant-tool-limits", "acme", "orders.get"))
    switch_tools(TESTER, [acme.tenant], ["orders.get"], allowed_roles=["owner"])
    form.send(allowed_departments="sales")
    state = tool_states(acme.tenant)["orders.get"]
    assert (state.allowed_roles, state.allowed_departments) == (["owner"], ["sales"])


@pytest.mark.parametrize(("fail", "writes"), [("upstream_error", 1), ("", 3)])
def test_try_it_keeps_its_key_only_after_an_unclear_write(acme, as_admin, tmp_path, fail, writes):
    Tenant.objects.update(sandbox=True)
    url, page = page_url("try-tool", "acme", "probes.send"), None
    for mark in ("first", "other", "first"):
        form = OpenForm(as_admin, url, page)
        typed = {"argument-mark": str(tmp_path / mark), "argument-fail": fail}
        page, double_click = form.send(**typed), form.send(**typed)
        assert double_click.text == page.text
        assert ("uses the same key" in page.text) == bool(fail)
    assert IdempotencyKey.objects.count() == writes
