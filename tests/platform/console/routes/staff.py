from relayport.console.staff.api_keys import issue_api_key
from tests.fixtures.calls import TESTER
from tests.fixtures.console import make_staff
from tests.platform.console.routes import (
    ADMINS,
    EVERYONE,
    FULL_ADMIN,
    FULL_READERS,
    OPERATORS,
    api,
    page,
)

GRANT = {"role": "support", "all_tenants": True}
SEARCH = {"tool": "orders.search"}


def person(acme):
    return {"pk": make_staff("support").pk}


def key(acme):
    return {"pk": issue_api_key(TESTER, name="CI", role="support").key.pk}


def suspended(acme):
    acme.tenant.status = "suspended"
    acme.tenant.save()
    return {}


ROUTES = [
    page("GET", "account", EVERYONE),
    page("POST", "password_change", EVERYONE),
    page("POST", "login", EVERYONE | {"stranger"}),
    page("GET", "staff", FULL_READERS),
    page("GET", "staff-add", FULL_ADMIN),
    page("POST", "staff-add", FULL_ADMIN, data={"username": "new", **GRANT}),
    page("GET", "staff-edit", FULL_ADMIN, args=person),
    page("POST", "staff-edit", FULL_ADMIN, args=person, data=GRANT | {"role": "admin"}),
    *(
        page("POST", f"staff-{name}", FULL_ADMIN, args=person)
        for name in ("deactivate", "activate", "remove", "password", "factor")
    ),
    api("GET", "staff-list", FULL_READERS),
    api("POST", "staff-list", FULL_ADMIN, data={"username": "new", **GRANT}),
    api("GET", "staff-detail", FULL_READERS, args=person),
    api("PATCH", "staff-detail", FULL_ADMIN, args=person, data={"role": "admin"}),
    # Only a host project's users lose their role; ours are deactivated.
    api("DELETE", "staff-detail", FULL_ADMIN, args=person, status=400),
    api("POST", "staff-reset-password", FULL_ADMIN, args=person),
    api("POST", "staff-reset-second-factor", FULL_ADMIN, args=person),
    page("GET", "api-keys", FULL_READERS),
    page("GET", "api-key-issue", FULL_ADMIN),
    page("POST", "api-key-issue", FULL_ADMIN, data={"name": "CI", **GRANT}),
    page("POST", "api-key-revoke", FULL_ADMIN, args=key),
    api("GET", "api-key-list", FULL_READERS),
    api("POST", "api-key-list", FULL_ADMIN, data={"name": "CI", **GRANT}),
    api("GET", "api-key-detail", FULL_READERS, args=key),
    api("POST", "api-key-revoke", FULL_ADMIN, args=key),
    page("GET", "tenant-import", FULL_ADMIN),
    page("POST", "tenant-import", FULL_ADMIN),
    page("POST", "tenant-import-confirm", FULL_ADMIN),
    # The table sends JSON, which cannot hold a file.
    api("POST", "tenant-import", FULL_ADMIN, status=400),
    page("GET", "offboard", ADMINS),
    page("POST", "offboard", ADMINS, args=suspended, data={"confirm": "acme", "skip_export": True}),
    page("POST", "offboard-suspend", ADMINS),
    page("POST", "offboard-export", ADMINS),
    api("POST", "tenant-export", ADMINS),
    api(
        "POST",
        "tenant-delete",
        ADMINS,
        args=suspended,
        data={"confirm": "acme", "skip_export": True},
    ),
    page("GET", "try", OPERATORS),
    page("GET", "try-tool", OPERATORS, args=lambda acme: SEARCH),
    page("POST", "try-tool", OPERATORS, args=lambda acme: SEARCH),
    api("POST", "try", OPERATORS, data=SEARCH),
    # Suspended, so that the table does not wait for six whole runs.
    page("GET", "self-test", OPERATORS),
    page("POST", "self-test", OPERATORS, args=suspended),
    api("POST", "self-test", OPERATORS, args=suspended, status=400),
]
