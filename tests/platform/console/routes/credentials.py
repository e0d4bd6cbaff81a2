from tests.platform.console import records
from tests.platform.console.routes import ADMINS, EVERYONE, api, page

TERMS = {"name": "New", "scopes": ["read"], "rate_limit_per_minute": 60}


def routes_of(kind, new, make):
    one = records.pk_of(make)
    return [
        page("GET", f"tenant-{kind}s", EVERYONE, lists=kind),
        page("GET", new, ADMINS),
        page("POST", new, ADMINS, data=TERMS),
        page("GET", f"{kind}-edit", ADMINS, args=one),
        page("POST", f"{kind}-edit", ADMINS, args=one, data=TERMS, status=302),
        page("GET", f"{kind}-rotate", ADMINS, args=one),
        page("POST", f"{kind}-rotate", ADMINS, args=one, data={"overlap": 1}),
        page("POST", f"{kind}-revoke", ADMINS, args=one),
        api("GET", f"{kind}-list", EVERYONE, lists=kind),
        api("POST", f"{kind}-list", ADMINS, data=TERMS),
        api("GET", f"{kind}-detail", EVERYONE, args=one),
        api("PATCH", f"{kind}-detail", ADMINS, args=one, data=TERMS),
        api("POST", f"{kind}-rotate", ADMINS, args=one, data={"overlap_seconds": 60}),
        api("POST", f"{kind}-revoke", ADMINS, args=one),
    ]


ROUTES = [
    page("GET", "tokens", EVERYONE, lists="token"),
    api("GET", "all-token-list", EVERYONE, lists="token"),
    *routes_of("token", "token-issue", records.token),
    *routes_of("client", "client-create", records.oauth_client),
]
