from tests.platform.console.routes import ADMINS, EVERYONE, FULL_ADMIN, api, page

NEW = {"slug": "initech", "name": "Initech", "timezone": "UTC", "language": "en"}

ROUTES = [
    page("GET", "tenants", EVERYONE, lists="tenant"),
    page("GET", "tenant-choices", EVERYONE, lists="tenant"),
    page("GET", "tenant", EVERYONE),
    page("GET", "onboard", FULL_ADMIN),
    page("POST", "onboard", FULL_ADMIN, data=NEW),
    page("GET", "change-plan", ADMINS),
    page("POST", "change-plan", ADMINS, data={"tenants": "acme"}, status=302),
    page("GET", "tenant-edit", ADMINS),
    page("POST", "tenant-edit", ADMINS, data=NEW, status=302),
    page("GET", "tenant-suspend", ADMINS),
    page("POST", "tenant-suspend", ADMINS, status=302),
    page("POST", "tenant-resume", ADMINS),
    api("GET", "tenant-list", EVERYONE, lists="tenant"),
    api("POST", "tenant-list", FULL_ADMIN, data=NEW),
    api("GET", "tenant-detail", EVERYONE),
    api("PATCH", "tenant-detail", ADMINS, data={"status": "suspended"}),
    api("POST", "onboard", FULL_ADMIN, data=NEW),
]
