"""Passwords, the second factor and single sign-on."""

import base64
import io
import time

import httpx2
import pytest
from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth import get_user_model
from django.core import checks
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from relayport.console.sign_in.urls import library_urls
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.console import make_staff
from tests.platform.console.test_routes import PATTERNS

PASSWORD = "a sample passphrase"
INSIDE = "/admin/relayport_tenants/tenant/"
SET_UP = "/admin/account/second-factor/"
CODE = "/admin/login/code/"


def sign_in(username="lin", password=PASSWORD, **request):
    client = Client()
    client.last = client.post(
        "/admin/login/", {"username": username, "password": password}, **request
    )
    return client


def is_in(client):
    return client.get(INSIDE).status_code == 200


def code_for(secret):
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time()).decode()


def set_up(client):
    """Returns the secret and the recovery codes."""
    secret = client.get(SET_UP).context["form"].secret
    page = client.post(SET_UP, {"code": code_for(secret)}, follow=True)
    return secret, page.context["unused_codes"]


def logged():
    return list(AuditEntry.objects.order_by("id").values_list("tool", "actor_id"))


@pytest.fixture
def lin(db):
    user = make_staff("admin", username="lin", password=PASSWORD)
    user.email = "lin@vendor.example"
    user.save()
    return user


def test_a_password_signs_in_and_both_outcomes_are_logged(lin):
    assert not is_in(sign_in(password="wrong"))
    assert not is_in(sign_in("nobody"))
    assert is_in(sign_in())
    assert logged() == [("staff.sign_in_failed", "staff:lin"), ("staff.sign_in", "staff:lin")]


def test_a_user_with_no_role_is_refused_and_sent_round_no_loop(db):
    user = get_user_model().objects.create_user("sam", password=PASSWORD)
    assert "not correct" in sign_in("sam").last.text
    (client := Client()).force_login(user)
    assert client.get(INSIDE, follow=True).request["PATH_INFO"] == "/admin/login/"


@pytest.mark.parametrize(("asked", "reached"), [(INSIDE, INSIDE), ("//x.example/", "/admin/")])
def test_signing_in_leads_back_only_to_our_own_pages(lin, asked, reached):
    assert sign_in(query_params={"next": asked}).last.url == reached


def test_five_wrong_passwords_lock_the_name_from_any_address_or_host(lin):
    for n in range(5):
        sign_in(password="wrong", REMOTE_ADDR=f"192.0.2.{n}", HTTP_HOST=f"localhost:{n + 1}")
    client = sign_in()
    assert "Too many failed" in client.last.text
    assert not is_in(client)


def test_one_address_cannot_try_many_names(lin):
    for n in range(20):
        sign_in(f"name-{n}")
    assert not is_in(sign_in())
    assert is_in(sign_in(REMOTE_ADDR="192.0.2.1"))


def test_changing_a_password_checks_it_and_ends_other_sessions(lin):
    here, elsewhere = sign_in(), sign_in()

    def change(old, new):
        return here.post(
            "/admin/password/", {"oldpassword": old, "password1": new, "password2": new}
        )

    assert "too short" in change(PASSWORD, "short").text
    assert change("wrong", "another passphrase").status_code == 200
    assert change(PASSWORD, "another passphrase").status_code == 302
    assert (is_in(here), is_in(elsewhere)) == (True, False)
    assert logged()[-1] == ("staff.change_password", "staff:lin")


def test_the_language_can_be_switched_before_signing_in(db, client):
    client.post("/admin/language/", {"language": "zh-hans"})
    assert '<html lang="zh-hans">' in client.get("/admin/login/").text


def test_a_second_factor_is_asked_for_and_each_code_works_once(lin):
    secret, recovery_codes = set_up(sign_in())
    for code in (code_for(secret), recovery_codes[0]):
        client = sign_in()
        assert client.last.url == CODE
        for wrong in ({}, {"code": "12345"}):
            assert client.post(CODE, wrong).status_code < 400
            assert not is_in(client)
        client.post(CODE, {"code": code})
        assert is_in(client)
        (again := sign_in()).post(CODE, {"code": code})
        assert not is_in(again)


def test_guessing_codes_is_throttled(lin):
    secret, _ = set_up(sign_in())
    for _ in range(5):
        sign_in().post(CODE, {"code": "12345"})
    (client := sign_in()).post(CODE, {"code": code_for(secret)})
    assert not is_in(client)


def test_recovery_codes_are_shown_once_and_can_be_replaced(lin):
    _, codes = set_up(client := sign_in())
    assert codes[0] not in client.get("/admin/account/recovery-codes/").text
    new = client.post("/admin/account/recovery-codes/new/", follow=True).context["unused_codes"]
    assert len(new) == 10 and not set(new) & set(codes)


def test_no_session_that_has_not_passed_the_second_factor_gets_in(lin):
    earlier = sign_in()
    set_up(current := sign_in())
    (by_another_view := Client()).force_login(lin)
    assert [is_in(each) for each in (current, earlier, by_another_view)] == [True, False, False]


def test_a_required_second_factor_closes_every_page_until_it_is_set_up(lin, settings):
    settings.RELAYPORT_REQUIRE_SECOND_FACTOR = True
    client = sign_in()
    patterns = [route for (namespace, _), route in PATTERNS.items() if namespace == "relayport"]
    for route in patterns:
        if route.name not in ("login", "logout", "language"):
            arguments = dict.fromkeys(
                route.pattern.converters, "00000000-0000-0000-0000-000000000001"
            )
            arguments |= {n: 1 for n, c in route.pattern.converters.items() if c.regex == "[0-9]+"}
            url = reverse(f"relayport:{route.name}", kwargs=arguments)
            assert (client.get(url).url, client.post(url).url) == (SET_UP, SET_UP), url
    assert client.get("/api/v1/tenants/").status_code == 401

    set_up(client)
    assert is_in(client)
    assert "cannot deactivate" in client.post(f"{SET_UP}remove/").text


def test_only_sign_in_itself_is_open_to_strangers(db, client):
    for route in library_urls:
        if not route.pattern.converters and route.name != "account_login":
            assert client.get(reverse(route.name)).url.startswith("/admin/login/")
    for path in ("/accounts/signup/", "/admin/signup/", "/admin/login/oidc/callback/"):
        assert client.get(path).status_code == 404


def test_an_old_session_must_confirm_before_removing_the_second_factor(lin, settings):
    set_up(client := sign_in())
    settings.ACCOUNT_REAUTHENTICATION_TIMEOUT = 0
    page = client.post(f"{SET_UP}remove/", follow=True)
    assert "Confirm that it is you" in page.text and Authenticator.objects.exists()

    settings.ACCOUNT_REAUTHENTICATION_TIMEOUT = 300
    client.post(f"{SET_UP}remove/")
    assert not Authenticator.objects.exists() and is_in(client)
    assert logged()[-1] == ("staff.remove_second_factor", "staff:lin")


def test_secrets_are_encrypted_and_follow_a_key_rotation(lin, settings):
    secret, recovery_codes = set_up(sign_in())
    assert secret not in str(list(Authenticator.objects.values()))
    new = Fernet.generate_key().decode()
    settings.RELAYPORT_ENCRYPTION_KEYS = [new, *settings.RELAYPORT_ENCRYPTION_KEYS]
    call_command("keys", "rotate", stdout=io.StringIO())
    settings.RELAYPORT_ENCRYPTION_KEYS = [new]

    for code in (code_for(secret), recovery_codes[0]):
        (client := sign_in()).post(CODE, {"code": code})
        assert is_in(client)


def test_a_reset_ends_sessions_and_lets_the_person_start_again(lin, as_admin):
    set_up(client := sign_in())
    as_admin.post(f"/admin/auth/user/{lin.pk}/second-factor/")
    assert (is_in(client), is_in(sign_in())) == (False, True)
    entry = AuditEntry.objects.get(tool="staff.reset_second_factor")
    assert entry.arguments["before"] == {"username": "lin", "second_factor": True}


LIN = {"sub": "42", "email": "Lin@vendor.example", "email_verified": True}


def single_sign_on(provider, claims):
    provider.claims, client = claims, Client()
    there = client.post("/admin/login/oidc/").url
    back = httpx2.get(there, trust_env=False).headers["Location"]
    client.last = client.get(back, follow=True)
    return client


def test_single_sign_on_links_by_address_once_and_then_by_subject(lin, identity_provider, client):
    assert "Sign in with SSO" in client.get("/admin/login/").text
    assert is_in(single_sign_on(identity_provider, LIN))
    assert is_in(single_sign_on(identity_provider, LIN | {"email": "renamed@vendor.example"}))
    assert not is_in(single_sign_on(identity_provider, LIN | {"sub": "43"}))
    assert logged()[:2] == [("staff.link_identity", "staff:lin"), ("staff.sign_in", "staff:lin")]

    get_user_model().objects.update(is_active=False)
    assert not is_in(single_sign_on(identity_provider, LIN))


@pytest.mark.parametrize(
    "change", [{"email": "sam@vendor.example"}, {"email_verified": False}, {"email": ""}]
)
def test_single_sign_on_signs_nobody_up(lin, identity_provider, change):
    client = single_sign_on(identity_provider, LIN | change)
    assert "not one of the staff" in client.last.text
    assert (is_in(client), get_user_model().objects.count()) == (False, 1)


@pytest.mark.parametrize("change", [{"aud": "other"}, {"iss": "https://x.example"}, {"exp": 1}])
def test_an_id_token_that_is_not_for_us_is_refused(lin, identity_provider, change):
    identity_provider.id_token_changes = change
    client = single_sign_on(identity_provider, LIN)
    assert "did not work" in client.last.text and not is_in(client)


def test_single_sign_on_does_not_skip_the_second_factor(lin, identity_provider, settings):
    settings.RELAYPORT_REQUIRE_SECOND_FACTOR = True
    lin.set_unusable_password()
    lin.save()
    first = single_sign_on(identity_provider, LIN)
    assert not is_in(first)
    secret, _ = set_up(first)

    client = single_sign_on(identity_provider, LIN)
    assert not is_in(client)
    client.post(CODE, {"code": code_for(secret)})
    assert is_in(client)


def test_a_wrong_issuer_or_a_stray_callback_gives_a_message(
    db, identity_provider, settings, client
):
    assert "did not work" in client.get("/admin/login/oidc/callback/?code=1", follow=True).text
    settings.RELAYPORT_OIDC_ISSUER += "/wrong"
    assert "did not work" in client.post("/admin/login/oidc/", follow=True).text


def test_unsafe_settings_are_refused_at_start(settings):
    settings.MFA_ADAPTER = "allauth.mfa.adapter.DefaultMFAAdapter"
    settings.RELAYPORT_OIDC_ISSUER = "http://id.example"
    found = {problem.id for problem in checks.run_checks()}
    assert {f"relayport_sign_in.E00{n}" for n in (1, 2, 3)} <= found
