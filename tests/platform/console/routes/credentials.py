from relayport_tenants.models import OAuthClient, Token
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, EVERYONE, api, model_page

TERMS = {"name": "New", "scopes": ["read"], "rate_limit_per_minute": 60}


def routes_of(kind, model, make):
    one, of_one = records.pk_of(make), {"record": make, "of_acme": True}
    return [
        model_page("GET", model, "changelist", EVERYONE, lists=kind),
        model_page("GET", model, "add", ADMINS, in_tenant=True),
        model_page("POST", model, "add", ADMINS, in_tenant=True, data=TERMS),
        model_page("GET", model, "change", EVERYONE, **of_one),
        model_page("POST", model, "change", ADMINS, data=TERMS, status=302, **of_one),
        model_page("GET", model, "rotate", ADMINS, **of_one),
        model_page("POST", model, "rotate", ADMINS, data={"overlap": 1}, **of_one),
        model_page("POST", model, "revoke", ADMINS, **of_one),
        api("GET", f"{kind}-list", EVERYONE, lists=kind),
        api("POST", f"{kind}-list", ADMINS, data=TERMS),
        api("GET", f"{kind}-detail", EVERYONE, args=one),
        api("PATCH", f"{kind}-detail", ADMINS, args=one, data=TERMS),
        api("POST", f"{kind}-rotate", ADMINS, args=one, data={"overlap_seconds": 60}),
        api("POST", f"{kind}-revoke", ADMINS, args=one),
    ]


ROUTES = [
    api("GET", "all-token-list", EVERYONE, lists="token"),
    *routes_of("token", Token, records.token),
    *routes_of("client", OAuthClient, records.oauth_client),
]
