"""Double clicks, wrong entries and Cancel on the way in."""

import re
from copy import deepcopy

import pytest
from django.test import Client

from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.console import make_staff
from tests.platform.console.test_sign_in import CODE, PASSWORD, is_in, set_up, sign_in

NEW = "another passphrase"


@pytest.fixture(autouse=True)
def lin(db):
    return make_staff("admin", username="lin", password=PASSWORD)


@pytest.fixture(params=["first answer dropped", "first answer taken"])
def click_twice(request):
    def click(earlier, url, **values):
        client = Client(enforce_csrf_checks=True)
        client.cookies = earlier.cookies
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]
        values["csrfmiddlewaretoken"], cookies = token, deepcopy(client.cookies)
        first = client.post(url, values)
        if request.param == "first answer dropped":
            client.cookies = cookies
        second = client.post(url, values)
        assert (second.status_code, second.get("Location")) == (302, first.url)
        return client

    return click


def count(action):
    return AuditEntry.objects.filter(tool=action).count()


def test_a_double_click_signs_in_once(click_twice):
    assert is_in(click_twice(Client(), "/admin/login/", username="lin", password=PASSWORD))
    assert count("staff.sign_in") == 1


def test_a_double_click_leads_to_the_code_page_and_past_it(click_twice):
    _, codes = set_up(sign_in())
    client = click_twice(Client(), "/admin/login/", username="lin", password=PASSWORD)
    assert not is_in(client)
    assert is_in(click_twice(client, CODE, code=codes[0]))
    assert count("staff.second_factor_failed") == 0


def test_a_double_click_changes_a_password_once_and_keeps_the_session(click_twice):
    values = {"oldpassword": PASSWORD, "password1": NEW, "password2": NEW}
    assert is_in(click_twice(sign_in(), "/admin/password/", **values))
    assert count("staff.change_password") == 1


def test_failures_are_logged_as_failed_by_name_and_without_what_was_typed():
    set_up(sign_in())
    sign_in(password="mistyped")
    sign_in(username=PASSWORD)
    sign_in().post(CODE, {"code": "wrong-code"})
    failed = AuditEntry.objects.filter(outcome="unauthorized").order_by("pk")
    assert list(failed.values_list("tool", "actor_id")) == [
        ("staff.sign_in_failed", "staff:lin"),
        ("staff.second_factor_failed", "staff:lin"),
    ]
    assert not re.search(f"mistyped|wrong-code|{PASSWORD}", str(list(AuditEntry.objects.values())))


def test_cancel_on_the_code_page_leads_to_the_sign_in_form():
    set_up(sign_in())
    client = sign_in()
    cancel = re.search(r'href="([^"]+)">Cancel<', client.get(CODE).text)[1]
    assert 'name="password"' in client.get(cancel).text
    assert client.get(CODE).url == cancel
