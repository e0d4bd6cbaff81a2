"""Tokens and OAuth clients, by which secrets work after each step."""

import re
from datetime import UTC, datetime, timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connection
from django.test import Client
from django.utils import timezone

from relayport.console.links import admin_url
from relayport_tenants.credentials import clients, tokens
from relayport_tenants.models import OAuthClient, Tenant, Token
from tests.fixtures.calls import TESTER, make_connector
from tests.fixtures.forms import OpenForm

NEXT_YEAR = timezone.now().year + 1


@pytest.fixture
def acme(db):
    return make_connector("acme", erp_data=False)


def issue(acme, name="OrgRelay", **terms):
    return tokens.issue_token(TESTER, acme.tenant, name=name, **terms)


def works(acme, secret):
    return acme.holding(secret).manifest().status == 200


def shown_secret(page):
    return re.search(r"\brp[ts]_[0-9a-f]{40,}", page.text)[0]


def access_token(client, secret):
    form = {"grant_type": "client_credentials", "client_id": client.client_id}
    body = "&".join(f"{k}={v}" for k, v in (form | {"client_secret": secret}).items())
    answer = Client().post("/oauth/token", body, "application/x-www-form-urlencoded")
    return answer.json().get("access_token")


@pytest.mark.parametrize(
    "typed", [{}, {"name": "Renamed"}, {"expires_at": f"{NEXT_YEAR}-06-01T09:00"}]
)
def test_an_open_form_does_not_revive_a_leaked_token(as_admin, acme, typed):
    token, secret = issue(acme)
    form = OpenForm(as_admin, admin_url(token))
    OpenForm(as_admin, admin_url(token, "rotate")).send(overlap=0)

    page = form.send(**typed)
    assert page.status_code == 200 and page.context["adminform"].form.errors
    assert not works(acme, secret)


@pytest.mark.parametrize("overlap", [timedelta(0), timedelta(hours=1)])
@pytest.mark.parametrize("end", [None, datetime(NEXT_YEAR + 1, 1, 1, tzinfo=UTC)])
def test_nothing_makes_a_rotated_token_last_longer(api, acme, overlap, end):
    token, secret = issue(acme)
    stale = Token.objects.get(pk=token.pk)
    tokens.rotate_token(TESTER, token, overlap)

    refusal = api.patch(f"tenants/acme/tokens/{token.pk}/", {"expires_at": end})
    assert "rotated" in refusal.json()["error"]["fields"]["expires_at"][0]
    with pytest.raises(ValidationError, match="rotated"):
        tokens.update_token(TESTER, stale, expires_at=end)
    assert Token.objects.get(pk=token.pk).expires_at == token.expires_at
    assert works(acme, secret) == bool(overlap)


def test_a_rotated_token_is_not_rotated_again(api, as_admin, acme):
    token, _ = issue(acme)
    other_tab = OpenForm(as_admin, admin_url(token, "rotate"))
    api.post(f"tenants/acme/tokens/{token.pk}/rotate/")

    assert "already been rotated" in other_tab.send().text
    assert "already been rotated" in api.post(f"tenants/acme/tokens/{token.pk}/rotate/").text
    with pytest.raises(ValidationError, match="already been rotated"):
        tokens.rotate_token(TESTER, token)
    assert Token.objects.filter(name="OrgRelay").exclude(pk=token.pk).get().expires_at is None


def test_the_upgrade_finds_tokens_that_were_rotated_before(acme):
    token, _ = issue(acme)
    tokens.rotate_token(TESTER, token)
    Token.objects.update(rotated_at=None)

    migration = import_module("relayport_tenants.migrations.0003_rotated_at")
    migration.mark_rotated(apps, SimpleNamespace(connection=connection))
    assert list(Token.objects.exclude(rotated_at=None)) == [token]


@pytest.mark.parametrize("model", [Token, OAuthClient])
def test_a_double_click_makes_one_and_shows_its_secret(as_admin, acme, model):
    form = OpenForm(as_admin, admin_url(model, "add", tenant="acme"))
    [secret] = {shown_secret(form.send(name="Twice")) for _ in range(2)}
    made = model.objects.get(name="Twice")
    assert works(acme, secret if model is Token else access_token(made, secret))


def test_a_double_click_on_rotate_keeps_the_secret_in_use(as_admin, acme):
    client, old = clients.create_client(TESTER, acme.tenant, name="OrgRelay")
    held = access_token(client, old)
    form = OpenForm(as_admin, admin_url(client, "rotate"))
    [new] = {shown_secret(form.send()) for _ in range(2)}
    assert access_token(client, old) and access_token(client, new) and works(acme, held)
    assert "Rotating again ends it now" in as_admin.get(form.url).text


@pytest.mark.parametrize("through", ["admin", "api"])
def test_rotating_a_client_as_leaked_ends_its_tokens(api, as_admin, acme, through):
    client, old = clients.create_client(TESTER, acme.tenant, name="OrgRelay")
    held = access_token(client, old)
    assert works(acme, held)

    if through == "admin":
        new = shown_secret(OpenForm(as_admin, admin_url(client, "rotate")).send(overlap=0))
    else:
        path = f"tenants/acme/clients/{client.pk}/rotate/"
        new = api.post(path, {"overlap_seconds": 0}).json()["client_secret"]
    assert not works(acme, held) and not access_token(client, old)
    assert works(acme, access_token(client, new))


def test_an_expiry_is_typed_and_shown_in_the_tenants_zone(as_admin, acme):
    Tenant.objects.update(timezone="Asia/Shanghai")
    typed = f"{NEXT_YEAR}-06-01T09:00"
    OpenForm(as_admin, admin_url(Token, "add", tenant="acme")).send(name="Nine", expires_at=typed)

    token = Token.objects.get(name="Nine")
    assert token.expires_at == datetime(NEXT_YEAR, 6, 1, 1, tzinfo=UTC)
    assert OpenForm(as_admin, admin_url(token)).values["expires_at"][0].startswith(typed)
    for url in (admin_url(Token), admin_url(Token, tenant="acme"), admin_url(token)):
        assert re.search(r"works until <time[^>]*>[^<]*\b0?9(:00| a\.m)", as_admin.get(url).text)


def test_revoking_says_which_of_two_tokens(as_admin, acme):
    first, second = issue(acme), issue(acme)
    for url in (admin_url(Token, tenant="acme"), "/admin/tenants/acme/"):
        page = as_admin.get(url).text
        assert all(f"Revoke OrgRelay ({each.token.hint}…)?" in page for each in (first, second))

    done = as_admin.post(admin_url(first.token, "revoke"), follow=True)
    assert f"OrgRelay ({first.token.hint}…) is revoked." in done.text
    assert (works(acme, first.secret), works(acme, second.secret)) == (False, True)
    assert as_admin.get(admin_url(first.token)).status_code == 200


def test_expiring_lists_the_tokens_that_need_a_person(api, as_admin, acme):
    soon, late = (timezone.now() + timedelta(days=days) for days in (3, 60))
    due = issue(acme, "Due", expires_at=soon).token
    tokens.rotate_token(TESTER, issue(acme, "Rotated", expires_at=late).token)
    tokens.revoke_token(TESTER, issue(acme, "Revoked", expires_at=soon).token)

    assert list(as_admin.get(admin_url(Token, state="expiring")).context["cl"].result_list) == [due]
    for path in ("tokens/", "tenants/acme/tokens/"):
        found = api.get(path, {"state": "expiring"}).json()["results"]
        assert [row["id"] for row in found] == [due.pk]
