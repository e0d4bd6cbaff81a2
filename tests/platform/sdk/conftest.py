import sys
from dataclasses import dataclass
from types import ModuleType

import jsonschema_rs
import pytest
from django.contrib.auth.models import Group, Permission, User

from relayport.sdk import Toolset
from relayport.testing.kit import Caller
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.isolation.opened_tables import opened_tables
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import switch_tools
from tests.platform.sdk.desk import OURS, THEIRS
from tests.platform.sdk.desk.models import Company, Label, Ticket


@dataclass(frozen=True)
class StrictCaller(Caller):
    """Holds each result to its tool's output schema, as MCP clients do."""

    def call(self, tool, *arguments, **options):
        result = super().call(tool, *arguments, **options)
        jsonschema_rs.validate(registry.find(tool).output_schema, result)
        return result


@pytest.fixture
def desk(relayport, settings):
    """The connector of company 7. Ann may change tickets, Sue supervises, Bob only reads."""
    settings.RELAYPORT_TOOLSETS = ["tests.platform.sdk.desk.tools"]
    ann, sue, _bob = (User.objects.create(username=f"{name}@7") for name in ("ann", "sue", "bob"))
    for user in (ann, sue):
        user.user_permissions.set(Permission.objects.filter(content_type__app_label="desk"))
    sue.groups.add(Group.objects.create(name="supervisors"))
    for number, name, ticket in ((7, "Ours", OURS), (8, "Theirs", THEIRS)):
        company = Company.objects.create(pk=number, name=name)
        Label.objects.create(pk=number, company=company, name=name)
        Ticket.objects.create(
            pk=ticket, company=company, code="t-1", name=f"{name} printer", owner=ann
        )
    caller = relayport.tenant("acme", external_id=7, timezone="Asia/Shanghai")
    return StrictCaller(caller.tenant, caller.token)


@pytest.fixture
def add_model(desk, settings, monkeypatch):
    """Declares one model's tools for this test, and returns a function that calls them."""

    def declare(model, **options):
        module = ModuleType("declared_tools")
        module.toolset = Toolset("own")
        module.toolset.add_model(model, **{"tenant": "company", "fields": ["name"]} | options)
        monkeypatch.setitem(sys.modules, module.__name__, module)
        settings.RELAYPORT_TOOLSETS = [module.__name__]
        switch_tools(SYSTEM, [desk.tenant], registry.python_tools(), enabled=True)
        return lambda action, **arguments: desk.call(f"own.{action}", arguments)

    return declare


@pytest.fixture
def probe(desk, settings):
    """Company 7's connector, with the tool of `table_tools`."""
    settings.RELAYPORT_TOOLSETS = ["tests.platform.sdk.table_tools"]
    switch_tools(SYSTEM, [desk.tenant], ["probe.run"], enabled=True)
    yield desk
    opened_tables.mark_stale()  # The test's migrations are rolled back.
