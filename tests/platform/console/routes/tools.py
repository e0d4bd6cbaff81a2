from relayport_tools.models import Plan
from tests.platform.console import records
from tests.platform.console.routes import EVERYONE, FULL_ADMIN, OPERATORS, api, model_page, page

OFF = {"enabled": "off"}
MANY = {"tools": ["orders.get"], "tenants": ["acme"]}
PLAN = {"name": "Gold", "tools": ["orders.get"]}
plan = records.pk_of(records.plan)


def tool(acme):
    return {"name": "orders.get"}


ROUTES = [
    page("GET", "tools", EVERYONE),
    page("GET", "tool", EVERYONE, args=tool),
    page("POST", "tool-everyone", FULL_ADMIN, args=tool, data=OFF),
    page("POST", "tool-plan", FULL_ADMIN, args=lambda acme: tool(acme) | plan(acme), data=OFF),
    page("GET", "switch-tools", OPERATORS),
    page("POST", "switch-tools", OPERATORS, data=MANY | OFF, status=302),
    page("GET", "tenant-tools", EVERYONE),
    page("POST", "tenant-tools-switch", OPERATORS, data=MANY | OFF),
    page("POST", "tenant-tool-switch", OPERATORS, args=tool, data=OFF),
    page("GET", "tenant-tool-limits", OPERATORS, args=tool),
    page("POST", "tenant-tool-limits", OPERATORS, args=tool, data={"allowed_roles": "owner"}),
    api("GET", "tool-list", EVERYONE),
    api("GET", "tool-detail", EVERYONE, args=tool),
    api("PATCH", "tool-detail", FULL_ADMIN, args=tool, data={"withdrawn": True}),
    api("GET", "tool-callers", EVERYONE, args=tool),
    api("POST", "switch-tools", OPERATORS, data=MANY | {"enabled": False}),
    api("GET", "tenant-tool-list", EVERYONE),
    api("GET", "tenant-tool-detail", EVERYONE, args=tool),
    api("PATCH", "tenant-tool-detail", OPERATORS, args=tool, data={"allowed_roles": ["owner"]}),
    model_page("GET", Plan, "changelist", EVERYONE),
    model_page("GET", Plan, "add", FULL_ADMIN),
    model_page("POST", Plan, "add", FULL_ADMIN, data=PLAN, status=302),
    model_page("GET", Plan, "change", EVERYONE, records.plan),
    model_page("POST", Plan, "change", FULL_ADMIN, records.plan, data=PLAN, status=302),
    model_page("GET", Plan, "delete", FULL_ADMIN, records.plan),
    model_page("POST", Plan, "delete", FULL_ADMIN, records.plan, data={"post": "yes"}, status=302),
    api("GET", "plan-list", EVERYONE),
    api("POST", "plan-list", FULL_ADMIN, data=PLAN),
    api("GET", "plan-detail", EVERYONE, args=plan),
    api("PATCH", "plan-detail", FULL_ADMIN, args=plan, data=PLAN),
    api("DELETE", "plan-detail", FULL_ADMIN, args=plan),
]
