from tests.console.routes import EVERYONE, FULL_ADMIN, api, page

ROUTES = [
    page("GET", "tenants", EVERYONE),
    page("GET", "tenant-choices", EVERYONE),
    page("GET", "tenant", EVERYONE),
    api("GET", "tenant-list", EVERYONE),
    api("POST", "tenant-list", FULL_ADMIN, data={"slug": "initech", "name": "Initech"}),
    api("GET", "tenant-detail", EVERYONE),
]
