"""A host project whose usernames are random knows its people by email."""

import io

import pytest
from django.contrib.auth import get_user_model
from django.core.management import CommandError, call_command

from relayport.console.links import admin_url
from relayport.console.models import StaffMember
from relayport.console.staff import changes as staff

ADDRESS = "sam@example.com"
GRANT = {"role": "auditor", "all_tenants": True}


@pytest.fixture(autouse=True)
def sam(db, monkeypatch):
    monkeypatch.setattr(staff, "SIGN_IN_APP", "not.installed")
    return get_user_model().objects.create_user("5f0c", "Sam@example.com")


@pytest.fixture(params=["command", "command option", "page", "api", "api email"])
def add(request, api, as_admin):
    """Adds an auditor, and returns what the person who did it reads."""

    def command(*arguments):
        try:
            call_command("staff", "add", *arguments, "--role", "auditor", stdout=io.StringIO())
        except CommandError as error:
            return str(error)

    page = admin_url(get_user_model(), "add")
    return {
        "command": command,
        "command option": lambda name: command("--email", name),
        "page": lambda name: as_admin.post(page, {"username": name, **GRANT}).text,
        "api": lambda name: api.post("staff/", {"username": name, **GRANT}).text,
        "api email": lambda name: api.post("staff/", {"email": name, **GRANT}).text,
    }[request.param]


def auditors():
    return [member.user for member in StaffMember.objects.filter(role="auditor")]


def test_an_address_in_any_case_finds_the_user(add, sam):
    add(ADDRESS)
    assert auditors() == [sam]


@pytest.mark.parametrize("other", [("9b1e", ADDRESS), (ADDRESS, "other@example.com")])
def test_an_address_that_could_mean_two_users_is_refused_with_their_names(add, other):
    get_user_model().objects.create_user(*other)
    assert f"{ADDRESS} could mean any of these users: " in (said := add(ADDRESS))
    assert "5f0c" in said and other[0] in said.partition("users: ")[2]
    assert not auditors()


def test_naming_nobody_does_not_find_a_user_without_an_address(api):
    get_user_model().objects.create_user("no-address")
    assert api.post("staff/", {"email": "", **GRANT}).status_code == 400
    assert not auditors()
