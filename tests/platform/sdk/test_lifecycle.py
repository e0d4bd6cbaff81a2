"""The SDK's use cases, called as a host's signup and deletion code would."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from threading import Event
from uuid import UUID

import pytest
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.test import Client

from relayport.sdk import Tenant, issue_token, onboard, resume, revoke_tokens, suspend
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.credentials.clients import create_client
from relayport_tenants.models import Token
from relayport_tools.catalogue.plans import create_plan
from tests.fixtures.calls import TESTER, Connector, in_thread
from tests.fixtures.waiting import wait_until

pytestmark = pytest.mark.django_db

TOOL = "products.search"


def outcome(tenant, token):
    return Connector(tenant.slug, token, "rest").call(TOOL, {}).outcome


def log(tenant):
    entries = AuditEntry.objects.filter(tenant=tenant, kind="staff").order_by("pk")
    return list(entries.values_list("tool", "actor_id"))


def test_onboarding_gives_a_working_token_once_and_is_audited():
    create_plan(TESTER, name="Standard", tools=[TOOL])
    first = onboard(7, name="Sample", plan="standard", timezone="Asia/Jakarta", by="signup")
    again = onboard("7", name="Another name")

    assert (first.created, first.tenant.slug, first.tenant.timezone) == (True, "7", "Asia/Jakarta")
    assert outcome(first.tenant, first.token) == "ok"
    assert first.token not in repr(first)
    assert (again.tenant, again.created, again.token) == (first.tenant, False, None)
    assert again.tenant.name == "Sample"
    actions = ["tenant.create", "tenant.plan", "token.issue"]
    assert log(first.tenant) == [(action, "staff:signup") for action in actions]


def test_every_id_gets_a_slug_of_its_own():
    onboard("other", name="Sample", slug="7")
    ids = [7, UUID(int=1), "cus_AB", "cus_ab", "客户", "顾客", "x" * 200, "x" * 199, "-a/b c_"]
    tenants = [onboard(each, name="同名").tenant for each in ids]

    assert [tenant.external_id for tenant in tenants] == [str(each) for each in ids]
    assert len({tenant.slug for tenant in tenants}) == len(ids)


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"plan": "Gold"}, "Gold"),
        ({"tools": ["no.such"]}, "no.such"),
        ({"scopes": ["everything"]}, "everything"),
        ({"timezone": "Mars"}, "Mars"),
        ({"event_url": "ftp://example.com"}, "event_url"),
    ],
)
def test_a_bad_value_is_named_and_leaves_nothing(fault, named):
    with pytest.raises(ValidationError, match=named):
        onboard(7, name="Sample", **fault)
    assert not Tenant.objects.exists() and not AuditEntry.objects.exists()


def test_text_that_postgres_cannot_store_is_named():
    onboard(7, name="Sample")
    for named, use in [
        ("external_id", lambda: onboard("a\0", name="Sample")),
        ("name", lambda: onboard(8, name="a\0")),
        ("name", lambda: issue_token(7, name="a\0")),
    ]:
        with pytest.raises(ValidationError, match=f"{named}.*Null characters"):
            use()


def test_an_expiry_without_a_zone_is_in_the_current_one(settings):
    settings.TIME_ZONE = "Asia/Jakarta"
    onboard(7, name="Sample")
    for expires_at in (date(2099, 1, 2), datetime.fromisoformat("2099-01-02T00:00")):
        issue_token(7, name="Brief", expires_at=expires_at)

    stored = Token.objects.filter(name="Brief").values_list("expires_at", flat=True)
    assert [each.isoformat() for each in stored] == ["2099-01-01T17:00:00+00:00"] * 2
    with pytest.raises(ValidationError, match="expires_at"):
        issue_token(7, name="Brief", expires_at="soon")


def test_a_rollback_leaves_nothing():
    with transaction.atomic():
        onboard(7, name="Sample", tools=[TOOL])
        transaction.set_rollback(True)
    assert not (Tenant.objects.exists() or Token.objects.exists() or AuditEntry.objects.exists())


def test_suspending_stops_calls_until_the_tenant_is_resumed():
    made = onboard(7, name="Sample", tools=[TOOL])
    suspend(7)
    assert outcome(made.tenant, made.token) == "forbidden"
    assert onboard(7, name="Sample").tenant.status == "suspended"
    resume(made.tenant)  # This copy still says that it is active.
    assert outcome(made.tenant, made.token) == "ok"
    assert log(made.tenant)[-2:] == [("tenant.update", "staff:application")] * 2


def test_revoking_ends_tokens_clients_and_their_tokens_of_one_tenant_only():
    leaving, staying = (onboard(each, name="Sample", tools=[TOOL]) for each in (7, 8))
    client, secret = create_client(TESTER, leaving.tenant, name="Sample client")
    login = {"grant_type": "client_credentials", "client_id": client.client_id}

    def grant():
        body = "&".join(f"{k}={v}" for k, v in (login | {"client_secret": secret}).items())
        return Client().post("/oauth/token", body, "application/x-www-form-urlencoded")

    held = [leaving.token, issue_token(7, name="Second"), grant().json()["access_token"]]
    assert [outcome(leaving.tenant, token) for token in held] == ["ok"] * 3

    assert (revoke_tokens(7), revoke_tokens(7)) == (3, 0)
    assert [outcome(leaving.tenant, token) for token in held] == ["unauthorized"] * 3
    assert grant().status_code == 401
    assert outcome(staying.tenant, staying.token) == "ok"
    revoked = [action for action, _ in log(leaving.tenant)[-3:]]
    assert revoked == ["client.revoke", "token.revoke", "token.revoke"]


def test_a_customer_without_a_tenant_can_be_deleted_but_gets_no_token():
    assert (suspend(7), revoke_tokens(7)) == (None, 0)
    with pytest.raises(Tenant.DoesNotExist, match="external id 7"):
        issue_token(7, name="Sample")


@pytest.mark.parametrize("use", [suspend, revoke_tokens, resume])
def test_a_missing_id_never_means_a_tenant_that_has_none(acme, use):
    with pytest.raises(ValidationError, match="cannot be empty"):
        use("")
    with pytest.raises(TypeError, match="NoneType"):
        use(None)


@pytest.mark.django_db(transaction=True)
def test_signups_wait_only_for_the_same_customer_and_make_one_tenant():
    create_plan(TESTER, name="Standard", tools=[TOOL])
    terms = {"name": "Sample", "plan": "Standard", "tools": ["inventory.get"]}
    has_onboarded, may_commit = Event(), Event()

    def slow_signup():
        with transaction.atomic():
            made = onboard(7, **terms)
            has_onboarded.set()
            may_commit.wait(60)
        return made

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_locks WHERE NOT granted")
            return cursor.rowcount > 0

    with ThreadPoolExecutor(3) as pool:
        first = in_thread(pool, slow_signup)
        try:
            assert has_onboarded.wait(30)
            assert in_thread(pool, lambda: onboard(8, **terms)).result(20).created
            second = in_thread(pool, lambda: onboard(7, **terms))
            wait_until(is_waiting, 30)
        finally:
            may_commit.set()
    assert (first.result().created, second.result().created) == (True, False)
    assert first.result().tenant == second.result().tenant
