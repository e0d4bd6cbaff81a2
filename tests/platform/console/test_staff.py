"""Staff and API keys, in admin, the API and at the command line."""

import io
from datetime import timedelta

import pytest
from django.contrib.auth import authenticate, get_user_model
from django.core.management import CommandError, call_command
from django.utils import timezone

from relayport.console.access import access_of
from relayport.console.models import ApiKey
from relayport.console.staff import changes as staff
from relayport.console.staff.api_keys import issue_api_key
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import TESTER, make_connector
from tests.fixtures.console import ApiClient, make_staff, signed_in

EVERYWHERE = {"role": "admin", "all_tenants": True}


@pytest.fixture
def tenant(db):
    return make_connector("acme", erp_data=False).tenant


def change(action):
    return AuditEntry.objects.get(tool=action).arguments


def test_a_new_member_gets_a_password_that_is_shown_once_and_never_logged(as_admin, tenant):
    form = {"username": "sari", "role": "support", "tenants": "acme"}
    [password] = as_admin.post("/admin/auth/user/add/", form).context["secrets"].values()

    access = access_of(authenticate(username="sari", password=password))
    assert (access.role, access.tenant_ids) == ("support", {tenant.pk})
    assert change("staff.create")["after"]["tenants"] == ["acme"]
    assert password not in str(list(AuditEntry.objects.values()))
    assert "already has this username" in as_admin.post("/admin/auth/user/add/", form).text


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"username": "a b", **EVERYWHERE}, "username"),
        ({"username": "x", "role": "owner", "all_tenants": True}, "role"),
        ({"username": "x", "role": "admin"}, "tenants"),
        ({"username": "x", "tenants": ["acme"], **EVERYWHERE}, "tenants"),
        ({"username": "x", "role": "admin", "tenants": ["nobody"]}, "tenants"),
        ({"username": "x", "with_password": False, **EVERYWHERE}, "email"),
        ({"username": "x", "is_superuser": True, **EVERYWHERE}, "is_superuser"),
    ],
)
def test_a_bad_member_is_refused_by_field(api, tenant, body, field):
    assert list(api.post("staff/", body).json()["error"]["fields"]) == [field]


def test_a_change_takes_effect_at_once_and_is_logged_with_before_and_after(api, tenant):
    client = signed_in("admin")
    name, url = client.user.username, f"staff/{client.user.pk}/"
    assert api.patch(url, {"role": "auditor", "tenants": ["acme"]}).json()["tenants"] == ["acme"]

    assert client.get("/admin/auth/user/").status_code == 403
    assert change("staff.update") == {
        "before": {"username": name, "role": "admin", "all_tenants": True, "tenants": []},
        "after": {"username": name, "role": "auditor", "all_tenants": False, "tenants": ["acme"]},
    }
    assert api.patch(url, {"active": False}).json()["tenants"] == ["acme"]
    assert client.get("/admin/relayport_tenants/tenant/").status_code == 302


@pytest.fixture(autouse=True)
def first_admin(db):
    return make_staff("admin")


def test_the_last_admin_stays(api, first_admin):
    for body in ({"active": False}, {"role": "support"}):
        assert "last admin" in api.patch(f"staff/{first_admin.pk}/", body).text
    first_admin.refresh_from_db()
    assert access_of(first_admin).role == "admin"


@pytest.mark.parametrize("action", ["change/", "deactivate/", "password/", "second-factor/"])
def test_nobody_changes_their_own_access(as_admin, action):
    url = f"/admin/auth/user/{as_admin.user.pk}/{action}"
    page = as_admin.post(url, {"role": "support", "all_tenants": True}, follow=True)
    assert "cannot change your own access" in page.text
    assert not AuditEntry.objects.exists()


def test_a_reset_password_ends_sessions(api):
    client = signed_in("support")
    password = api.post(f"staff/{client.user.pk}/reset-password/").json()["password"]
    assert client.get("/admin/relayport_tenants/tenant/").status_code == 302
    assert authenticate(username=client.user.username, password=password)


def test_an_admin_cannot_take_over_a_superuser(api):
    url = f"staff/{get_user_model().objects.create_superuser('root').pk}/"
    answers = [api.post(f"{url}reset-{what}/") for what in ("password", "second-factor")]
    answers.append(api.patch(url, {"email": "me@vendor.example"}))
    assert [answer.status_code for answer in answers] == [403] * 3


def test_a_key_that_expires_grants_nothing_that_outlives_it(first_admin):
    end = timezone.now() + timedelta(days=1)
    api = ApiClient(issue_api_key(TESTER, name="short", role="admin", expires_at=end).secret)

    def issue(expires_at):
        return api.post("api-keys/", {"name": "k", "expires_at": expires_at, **EVERYWHERE})

    assert [issue(at).status_code for at in (None, end + timedelta(1))] == [403, 403]
    assert issue(end - timedelta(hours=1)).status_code == 201
    assert api.post("staff/", {"username": "x", **EVERYWHERE}).status_code == 403
    assert api.post(f"staff/{first_admin.pk}/reset-password/").status_code == 403


def test_a_key_is_shown_once_holds_its_limits_and_can_be_revoked(as_admin, api, tenant):
    make_connector("globex", erp_data=False)
    form = {"name": "CI", "role": "auditor", "tenants": "acme"}
    [secret] = (
        as_admin.post("/admin/relayport_console/apikey/add/", form).context["secrets"].values()
    )

    assert [row["slug"] for row in ApiClient(secret).get("tenants/").json()["results"]] == ["acme"]
    assert (
        secret
        not in as_admin.get("/admin/relayport_console/apikey/").text + api.get("api-keys/").text
    )
    as_admin.post(f"/admin/relayport_console/apikey/{ApiKey.objects.get(name='CI').pk}/revoke/")
    assert ApiClient(secret).get("tenants/").status_code == 401


def test_lists_take_a_fixed_number_of_queries(as_admin, api, tenant, django_assert_max_num_queries):
    for _ in range(20):
        make_staff("support", [tenant])
    for client, url in ((as_admin, "/admin/auth/user/"), (api, "staff/")):
        with django_assert_max_num_queries(9):
            assert client.get(url).text.count("acme") == 20


def test_with_a_hosts_own_sign_in_users_get_a_role_and_nothing_else(api, monkeypatch):
    monkeypatch.setattr(staff, "SIGN_IN_APP", "not.installed")
    user = get_user_model().objects.create_user("sam", password="theirs")
    assert "no such user" in api.post("staff/", {"username": "new", **EVERYWHERE}).text
    assert api.post("staff/", {"username": "sam", **EVERYWHERE}).json()["password"] is None

    assert api.post(f"staff/{user.pk}/reset-password/").status_code == 400
    assert api.patch(f"staff/{user.pk}/", {"active": False}).status_code == 400
    assert api.delete(f"staff/{user.pk}/").status_code == 204
    assert access_of(authenticate(username="sam", password="theirs")) is None


def test_the_command_adds_an_admin_and_lets_one_back_in():
    def run(*arguments):
        call_command("staff", *arguments, stdout=(output := io.StringIO()))
        return output.getvalue().split()[-1]

    assert authenticate(username="lin", password=run("add", "lin", "--role", "admin"))
    assert authenticate(username="lin", password=run("reset-password", "lin"))
    with pytest.raises(CommandError, match="Nobody on the staff"):
        run("reset-second-factor", "sam")
