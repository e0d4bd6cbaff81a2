"""Who gets a tool's `_v2`."""

from relayport_tenants.models import Tenant
from relayport_tools.catalogue import successors
from relayport_tools.catalogue.plans import assign_plan, create_plan
from relayport_tools.catalogue.switches import switch_tools, withdraw_tool
from relayport_tools.catalogue.tool_limit import tools_by_tenant
from relayport_tools.models import ToolSwitch, WithdrawnTool
from tests.fixtures.calls import TESTER
from tests.tools.sources.test_reimporting import with_filter

OLD, NEW = "widgets.list", "widgets.list_v2"


def tenant(slug, plan=None, also=(), **switch):
    made = Tenant.objects.create(slug=slug, name=slug)
    assign_plan(TESTER, made, plan)
    switch_tools(TESTER, [made], [OLD], **switch)
    switch_tools(TESTER, [made], also, enabled=True)


def reimport(api):
    body = {"document": with_filter(required=True), "new_versions": True}
    [change] = api.post("sources/shop/reimport/", body).json()["changes"]
    having = [pk for pk, names in tools_by_tenant(Tenant.objects.all()).items() if NEW in names]
    return change, set(Tenant.objects.filter(pk__in=having).values_list("slug", flat=True))


def test_a_new_version_follows_plans_switches_limits_and_withdrawal(api, source):
    plan = create_plan(TESTER, name="Basic", tools=[OLD])
    tenant("planned", plan)
    tenant("limited", plan, allowed_roles=["boss"], allowed_departments=["sales"])
    tenant("declined", plan, enabled=False)
    tenant("switched", enabled=True)
    tenant("without")
    withdraw_tool(TESTER, OLD)

    change, having = reimport(api)
    assert having == {"planned", "limited", "switched"} and "warning" not in change
    limits = ToolSwitch.objects.get(tenant__slug="limited", tool=NEW)
    assert (limits.allowed_roles, limits.allowed_departments) == (["boss"], ["sales"])
    assert WithdrawnTool.objects.filter(tool=NEW).exists()


def test_a_new_version_stays_off_where_there_is_no_room_and_says_so(api, source, monkeypatch):
    monkeypatch.setattr(successors, "MAX_TOOLS", 2)
    small = create_plan(TESTER, name="Small", tools=[OLD])
    full = create_plan(TESTER, name="Full", tools=[OLD, "widgets.get"])
    tenant("roomy", small)
    tenant("crowded", small, also=["widgets.get"])
    tenant("filled", full)

    change, having = reimport(api)
    assert having == {"roomy"}
    assert "stays off for Full, crowded, filled" in change["warning"]
