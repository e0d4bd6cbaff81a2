from allauth.mfa.models import Authenticator
from django.contrib.auth import get_user_model

from relayport.console.models import ApiKey
from relayport.console.staff.api_keys import issue_api_key
from tests.fixtures.calls import TESTER
from tests.fixtures.console import make_staff
from tests.platform.console.records import pk_of
from tests.platform.console.routes import (
    ADMINS,
    EVERYONE,
    FULL_ADMIN,
    FULL_READERS,
    OPERATORS,
    api,
    model_page,
    page,
)

User = get_user_model()
GRANT = {"role": "support", "all_tenants": True}
SEARCH = {"tool": "orders.search"}


def member(acme):
    return make_staff("support")


def former_member(acme):
    user = member(acme)
    user.is_active = False
    user.save()
    return user


def member_with_second_factor(acme):
    return Authenticator.objects.create(user=member(acme), type="totp", data={}).user


def api_key(acme):
    return issue_api_key(TESTER, name="CI", role="support").key


def successor(acme):
    return {"owner": member(acme).pk}


person, key = pk_of(member), pk_of(api_key)


def suspended(acme):
    acme.tenant.status = "suspended"
    acme.tenant.save()
    return {}


ROUTES = [
    page("GET", "account", EVERYONE),
    page("POST", "password_change", EVERYONE),
    page("POST", "login", EVERYONE | {"stranger"}),
    model_page("GET", User, "changelist", FULL_READERS),
    model_page("GET", User, "add", FULL_ADMIN),
    model_page("POST", User, "add", FULL_ADMIN, data={"username": "new", **GRANT}),
    model_page("GET", User, "change", FULL_READERS, member),
    model_page("POST", User, "change", FULL_ADMIN, member, data=GRANT | {"role": "admin"}),
    model_page("GET", User, "deactivate", FULL_ADMIN, member),
    model_page("POST", User, "deactivate", FULL_ADMIN, member),
    model_page("POST", User, "activate", FULL_ADMIN, former_member),
    model_page("POST", User, "password", FULL_ADMIN, member),
    model_page("POST", User, "second-factor", FULL_ADMIN, member_with_second_factor),
    model_page("GET", User, "remove", FULL_ADMIN, member),
    model_page("POST", User, "remove", FULL_ADMIN, member),
    api("GET", "staff-list", FULL_READERS),
    api("POST", "staff-list", FULL_ADMIN, data={"username": "new", **GRANT}),
    api("GET", "staff-detail", FULL_READERS, args=person),
    api("PATCH", "staff-detail", FULL_ADMIN, args=person, data={"role": "admin"}),
    # Only a host project's users lose their role; ours are deactivated.
    api("DELETE", "staff-detail", FULL_ADMIN, args=person, status=400),
    api("POST", "staff-reset-password", FULL_ADMIN, args=person),
    api("POST", "staff-reset-second-factor", FULL_ADMIN, args=person),
    model_page("GET", ApiKey, "changelist", FULL_READERS),
    model_page("GET", ApiKey, "add", FULL_ADMIN),
    model_page("POST", ApiKey, "add", FULL_ADMIN, data={"name": "CI", **GRANT}),
    model_page("GET", ApiKey, "change", FULL_READERS, api_key),
    model_page("GET", ApiKey, "hand-over", FULL_ADMIN, api_key),
    model_page("POST", ApiKey, "hand-over", FULL_ADMIN, api_key, data=successor),
    model_page("POST", ApiKey, "revoke", FULL_ADMIN, api_key),
    api(
        "POST",
        "api-key-hand-over",
        FULL_ADMIN,
        args=key,
        data=lambda acme: {"owner": member(acme).username},
    ),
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
