"""Access ends when the screen says so, and an open form does not bring it back."""

import io
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import connection

from relayport.console.links import admin_url
from relayport.console.models import ApiKey, StaffMember
from relayport.console.staff import changes as staff
from relayport.console.staff.api_keys import issue_api_key
from tests.fixtures.calls import TESTER, make_connector
from tests.fixtures.console import ApiClient, make_staff, signed_in
from tests.fixtures.forms import OpenForm

User = get_user_model()
GRANT = {"role": "admin", "all_tenants": True}


def issue(holder, name="CI"):
    return staff.grant_api_key(staff.Manager.of(holder), name=name, role="admin")


def works(issued):
    return ApiClient(issued.secret).get("tenants/").status_code == 200


def test_an_open_form_does_not_put_back_the_admin_role_or_all_tenants(as_admin, api):
    make_connector("acme", erp_data=False)
    form = OpenForm(as_admin, admin_url(user := make_staff("admin")))
    api.patch(url := f"staff/{user.pk}/", {"role": "auditor", "tenants": ["acme"]})
    assert form.send(email="lin@vendor.example").status_code == 302
    now = api.get(url).json()
    assert (now["role"], now["tenants"], now["email"]) == (
        "auditor",
        ["acme"],
        "lin@vendor.example",
    )

    OpenForm(as_admin, admin_url(user)).send(all_tenants="on", tenants="")
    assert api.get(url).json()["all_tenants"]


def test_a_double_click_makes_one_key_and_shows_it_twice(as_admin):
    form = OpenForm(as_admin, admin_url(ApiKey, "add"))
    first, second = (form.send(name="CI", **GRANT) for _ in range(2))
    [secret] = first.context["secrets"].values()
    assert secret in second.text
    assert ApiKey.objects.get().owner == as_admin.user


@pytest.mark.parametrize("handed", [False, True])
@pytest.mark.parametrize("way", ["page", "api", "command"])
@pytest.mark.parametrize("action", ["deactivate", "remove"])
def test_leaving_ends_sessions_for_good_and_keys_unless_handed_over(
    as_admin, api, monkeypatch, action, way, handed
):
    if action == "remove":
        monkeypatch.setattr(staff, "SIGN_IN_APP", "not.installed")
    leaver, heir = signed_in("admin"), as_admin.user
    user, url = leaver.user, f"staff/{leaver.user.pk}/"
    issued = issue(user)
    issued_by_key = issue(issued.key)
    assert leaver.get("/admin/").status_code == 200

    if way == "page":
        OpenForm(as_admin, admin_url(user, action)).send(hand_keys_to=heir.pk if handed else "")
    elif way == "command":
        options = ["--hand-keys-to", heir.username] * handed
        call_command("staff", action, user.username, *options, stdout=io.StringIO())
    elif action == "remove":
        api.delete(url + f"?hand_keys_to={heir.username}" * handed)
    else:
        api.patch(url, {"active": False, "hand_keys_to": heir.username if handed else None})

    User.objects.update(is_active=True)
    StaffMember.objects.get_or_create(user=user, role="admin")
    assert leaver.get("/admin/").status_code == 302
    assert (works(issued), works(issued_by_key)) == (handed, handed)
    assert ApiKey.objects.filter(owner=heir).count() == 2 * handed
    leaver.force_login(user, "django.contrib.auth.backends.ModelBackend")
    assert leaver.get("/admin/").status_code == 200


def test_keys_go_only_to_another_active_member(as_admin, api):
    user, gone = make_staff("admin"), make_staff("admin")
    api.patch(f"staff/{gone.pk}/", {"active": False})
    issued = issue(user)
    for name in (user.username, gone.username, "nobody"):
        assert (
            api.patch(f"staff/{user.pk}/", {"active": False, "hand_keys_to": name}).status_code
            == 400
        )
    assert works(issued)


def test_a_key_stops_when_a_host_switches_its_owner_off(db):
    issued = issue(make_staff("admin"))
    User.objects.update(is_active=False)
    assert not works(issued)


def test_the_migration_gives_keys_to_whoever_issued_them(db):
    first = issue(user := make_staff("admin")).key
    keys = [first, issue(first, "second").key, issue_api_key(TESTER, name="x", role="admin").key]
    ApiKey.objects.update(owner=None)
    migration = import_module("relayport.console.migrations.0004_find_key_owners")
    migration.find_owners(apps, SimpleNamespace(connection=connection))
    assert [ApiKey.objects.get(pk=key.pk).owner for key in keys] == [user, user, None]


def test_single_sign_on_only_is_offered_only_with_a_provider(as_admin, settings):
    url = admin_url(User, "add")
    assert "Single sign-on only" not in as_admin.get(url).text
    settings.RELAYPORT_OIDC_ISSUER = "https://id.example"
    assert "Single sign-on only" in as_admin.get(url).text
    OpenForm(as_admin, url).send(username="lin", email="lin@vendor.example", sso_only="on", **GRANT)
    assert not User.objects.get(username="lin").has_usable_password()


def test_a_superuser_with_no_role_is_listed_as_an_admin(as_admin):
    root = User.objects.create_superuser("root")
    User.objects.create_user("customer")
    assert set(as_admin.get(admin_url(User, role="admin")).context["cl"].result_list) == {
        root,
        as_admin.user,
    }
    assert OpenForm(as_admin, admin_url(root)).values["role"] == ["admin"]


def test_the_screen_names_their_keys_as_text(as_admin):
    issue(user := make_staff("admin"), "R&D <sync>")
    assert "R&amp;D &lt;sync&gt;" in as_admin.get(admin_url(user, "deactivate")).text
