import base64
import sys
from types import ModuleType
from typing import Annotated

import pytest
from django.core.exceptions import ValidationError
from pydantic import BaseModel

from relayport.sdk import Call, Toolset
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.authoring.definitions import DefinitionError
from relayport_tools.catalogue.availability import tool_states
from relayport_tools.catalogue.checks import check_definitions
from relayport_tools.catalogue.plans import assign_plan, create_plan, update_plan
from relayport_tools.catalogue.switches import restore_tool, switch_tools, withdraw_tool
from relayport_tools.models import ToolSwitch
from tests.fixtures.calls import TESTER


@pytest.fixture
def bare(connector):
    ToolSwitch.objects.all().delete()
    return connector


@pytest.fixture
def install(settings, monkeypatch):
    def install(*toolsets):
        module = ModuleType("extra_tools")
        vars(module).update({f"toolset_{n}": each for n, each in enumerate(toolsets)})
        monkeypatch.setitem(sys.modules, module.__name__, module)
        settings.RELAYPORT_TOOLSETS = [*settings.RELAYPORT_TOOLSETS, module.__name__]

    return install


def nothing(call: Call) -> dict:
    return {}


def test_a_new_tenant_has_no_tools_and_its_manifest_says_why(bare):
    assert bare.call("orders.search").code == "unknown_tool"
    assert (bare.manifest().code, "No tool" in bare.manifest().message) == ("conflict", True)
    assert bare.rpc("tools/list").json()["result"]["tools"] == []


def test_switches_go_over_plans_and_withdrawal_over_both(bare):
    def state():
        found = tool_states(bare.tenant)["orders.search"]
        assert found.enabled == ("orders.search" in bare.tool_names())
        assert bare.call("orders.search").outcome == ("ok" if found.enabled else "unknown_tool")
        return found.reason

    def switch(enabled):
        switch_tools(TESTER, [bare.tenant], ["orders.search"], enabled=enabled)

    plan = create_plan(TESTER, name="Basic", tools=["orders.search", "orders.get"])
    assign_plan(TESTER, bare.tenant, plan)
    assert state() == "in_plan"
    switch(False)
    assert state() == "switched_off"
    switch(None)
    update_plan(TESTER, plan, tools=["orders.get"])
    assert state() == "not_in_plan"
    switch(True)
    withdraw_tool(TESTER, "orders.search")
    assert state() == "withdrawn"
    restore_tool(TESTER, "orders.search")
    assert state() == "switched_on"


def test_a_switch_is_logged_with_before_and_after(acme):
    switch_tools(TESTER, [acme.tenant], ["orders.get"], enabled=False)
    change = (
        AuditEntry.objects.filter(tool="tool.switch", record_id="orders.get").latest("id").arguments
    )
    assert (change["before"]["enabled"], change["after"]["enabled"]) == (True, False)


def test_jobs_tools_are_on_exactly_when_a_job_tool_is(bare):
    switch_tools(TESTER, [bare.tenant], ["orders.get", "jobs.search"], enabled=True)
    assert (bare.tool_names(), bare.call("jobs.search").code) == (["orders.get"], "unknown_tool")
    switch_tools(TESTER, [bare.tenant], ["reports.sales"], enabled=True)
    assert {"jobs.get", "jobs.cancel", "jobs.search"} < set(bare.tool_names())
    assert bare.call("jobs.search")["items"] == []


def test_a_jobs_tool_can_be_limited_but_not_switched_off(acme, api):
    for name in ("jobs.get", "jobs.cancel", "jobs.search"):
        refusal = api.patch(f"tenants/acme/tools/{name}/", {"enabled": False})
        assert refusal.status_code == 400 and f"{name} is on whenever a job tool" in refusal.text
    many = {"tenants": ["acme"], "tools": ["orders.get", "jobs.get"], "enabled": False}
    assert api.post("switch-tools/", many).status_code == 400
    assert "orders.get" in acme.tool_names()
    limited = api.patch("tenants/acme/tools/jobs.get/", {"allowed_roles": ["owner"]})
    assert limited.json()["allowed_roles"] == ["owner"]


def test_more_than_100_tools_are_refused_however_they_come(bare, install):
    many = Toolset("many")
    for number in range(101):
        many.read(name=f"tool_{number}")(nothing)
    install(many)
    names = [tool.name for tool in many.tools]
    with pytest.raises(ValidationError, match="101 tools"):
        create_plan(TESTER, name="All", tools=names)
    plan = create_plan(TESTER, name="Most", tools=names[:99])
    assign_plan(TESTER, bare.tenant, plan)
    with pytest.raises(ValidationError, match="acme would have 103"):
        switch_tools(TESTER, [bare.tenant], ["reports.sales"], enabled=True)
    switch_tools(TESTER, [bare.tenant], ["orders.get"], enabled=True)
    with pytest.raises(ValidationError, match="acme would have 101"):
        update_plan(TESTER, plan, tools=names[:100])
    assert len(bare.tool_names()) == 100


class NotAWriteResult(BaseModel):
    done: bool


def accented(call: Call, größe: int) -> dict: ...
def unannotated(call: Call, size) -> dict: ...
def callless(size: int) -> dict: ...
def listing(call: Call) -> list[int]: ...
def unfinished(call: Call) -> NotAWriteResult: ...
async def awaiting(call: Call) -> dict: ...


@pytest.mark.parametrize(
    ("domain", "function", "options", "named"),
    [
        ("Orders", nothing, {}, "Orders.nothing"),
        ("x", nothing, {}, "x.nothing"),
        ("orders", nothing, {"name": "a" * 41}, "a" * 41),
        ("orders", nothing, {"title": {"fr": "Rien"}}, "languages"),
        ("orders", accented, {}, "größe"),
        ("orders", unannotated, {}, "size"),
        ("orders", callless, {}, "Call"),
        ("orders", listing, {}, "orders.listing"),
        ("orders", unfinished, {}, "WriteResult"),
        ("orders", awaiting, {}, "async"),
    ],
)
def test_a_bad_definition_is_refused_by_name(domain, function, options, named):
    with pytest.raises(DefinitionError, match=named):
        Toolset(domain).write(**options)(function)


def test_arguments_may_have_any_legal_name(acme, install):
    awkward = Toolset("awkward")

    @awkward.read
    def names(call: Call, schema: str, copy: Annotated[int, "note"], model_config: int = 3) -> dict:
        return {"got": [schema, copy, model_config]}

    install(awkward)
    switch_tools(TESTER, [acme.tenant], ["awkward.names"], enabled=True)
    assert acme.call("awkward.names", {"schema": "a", "copy": "2"})["got"] == ["a", 2, 3]


def test_a_name_that_is_taken_is_refused_at_start(install):
    clashing = Toolset("orders_update")
    clashing.read(name="status")(nothing)
    install(clashing)
    [error] = check_definitions()
    assert "orders_update.status" in error.msg
    assert "orders.update_status" in error.msg


@pytest.mark.parametrize(
    "logo",
    [
        "http://example.com/logo.png",
        "data:image/gif;base64,AAAA",
        "data:image/png;base64," + base64.b64encode(bytes(210_000)).decode(),
    ],
    ids=["plain-http", "gif", "large"],
)
def test_a_bad_logo_is_refused_at_start(settings, logo):
    settings.RELAYPORT_CONNECTOR = {"logo": logo}
    [error] = check_definitions()
    assert error.msg.startswith("RELAYPORT_CONNECTOR, logo")
