from relayport_tenants.models import Tenant
from tests.platform.console import records
from tests.platform.console.routes import (
    ADMINS,
    EVERYONE,
    FULL_ADMIN,
    OPERATORS,
    api,
    model_page,
    page,
)

NEW = {"slug": "initech", "name": "Initech", "timezone": "UTC", "language": "en"}


def tenant(acme):
    return acme.tenant


def move(acme):
    return {"action": "MoveToPlan", "_selected_action": acme.tenant.pk, "plan": records.plan().pk}


def issue(acme):
    return {"action": "IssueTokens", "_selected_action": acme.tenant.pk, "name": "OrgRelay"}


def switch(acme):
    chosen = {"action": "SwitchTools", "_selected_action": acme.tenant.pk}
    return chosen | {"tools": ["orders.get"], "enabled": "off"}


ROUTES = [
    model_page("GET", Tenant, "changelist", EVERYONE, lists="tenant"),
    model_page("POST", Tenant, "changelist", ADMINS, data=move, status=302),
    model_page("POST", Tenant, "changelist", ADMINS, data=issue, status=200),
    model_page("POST", Tenant, "changelist", OPERATORS, data=switch, status=302),
    model_page("GET", Tenant, "add", FULL_ADMIN),
    model_page("POST", Tenant, "add", FULL_ADMIN, data=NEW),
    model_page("GET", Tenant, "change", EVERYONE, tenant, of_acme=True),
    model_page("POST", Tenant, "change", ADMINS, tenant, data=NEW, status=302, of_acme=True),
    page("GET", "tenant-choices", EVERYONE, lists="tenant"),
    page("GET", "tenant", EVERYONE),
    page("GET", "tenant-suspend", ADMINS),
    page("POST", "tenant-suspend", ADMINS, status=302),
    page("POST", "tenant-resume", ADMINS),
    api("GET", "tenant-list", EVERYONE, lists="tenant"),
    api("POST", "tenant-list", FULL_ADMIN, data=NEW),
    api("GET", "tenant-detail", EVERYONE),
    api("PATCH", "tenant-detail", ADMINS, data={"status": "suspended"}),
    api("POST", "onboard", FULL_ADMIN, data=NEW),
]
