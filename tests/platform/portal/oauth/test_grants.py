from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from relayport.console.credentials.token_states import issued_tokens
from relayport.console.offboarding.columns import exported_fields
from relayport.console.offboarding.tables import tenant_tables
from relayport.members import update_member
from relayport.portal.models import OAuthGrant
from relayport.portal.oauth.grants import end_grants_of, grants_of
from relayport.portal.sweeps import expire_grants
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.sweeps import expire_oauth_tokens
from tests.fixtures.calls import TESTER, in_thread
from tests.fixtures.oauth import ORIGIN, VERIFIER, refusal

INVALID_GRANT = (400, "invalid_grant")


def test_a_token_is_good_for_its_tenant_only_and_is_not_listed_for_staff(oauth, globex):
    tokens = oauth.tokens()
    assert (tokens["scope"], tokens["expires_in"]) == ("read write", 900)
    assert oauth.works(tokens)
    assert globex.holding(tokens["access_token"]).rpc("ping").status_code == 401
    assert not issued_tokens().filter(name="Sample client").exists()


def test_bad_exchanges_get_their_error(oauth):
    code, own = oauth.code(), oauth.client_id
    other, oauth.client_id = oauth.register().json()["client_id"], own
    for changes, error in [
        ({"code_verifier": "w" * 43}, INVALID_GRANT),
        ({"code_verifier": "é"}, INVALID_GRANT),
        ({"code_verifier": None}, (400, "invalid_request")),
        ({"code_verifier": [VERIFIER] * 2}, (400, "invalid_request")),
        ({"redirect_uri": "http://127.0.0.1:4001/callback"}, INVALID_GRANT),
        ({"resource": None}, (400, "invalid_target")),
        ({"resource": f"{ORIGIN}/t/globex/mcp"}, (400, "invalid_target")),
        ({"client_id": other}, INVALID_GRANT),
        ({"client_id": "unknown"}, (401, "invalid_client")),
        ({"client_id": None}, (401, "invalid_client")),
        ({"client_id": None, "headers": {"Authorization": "Basic ADp4"}}, (401, "invalid_client")),
    ]:
        assert refusal(oauth.exchange(code, **changes)) == error, changes
    assert refusal(oauth.exchange("unknown")) == INVALID_GRANT
    assert oauth.exchange(code).status_code == 200


def test_a_reused_code_ends_the_grant(oauth):
    code = oauth.code()
    tokens = oauth.exchange(code).json()
    assert refusal(oauth.exchange(code)) == INVALID_GRANT
    assert not oauth.works(tokens)
    assert refusal(oauth.refresh(tokens)) == INVALID_GRANT


def test_a_reused_refresh_token_ends_the_grant_however_old_it_is(oauth):
    first = oauth.tokens()
    third = oauth.refresh(oauth.refresh(first).json(), resource=None).json()
    assert oauth.works(third) and not oauth.works(first)
    assert refusal(oauth.refresh(first)) == INVALID_GRANT
    assert not oauth.works(third)
    assert refusal(oauth.refresh(third)) == INVALID_GRANT
    entries = AuditEntry.objects.filter(tool__startswith="grant.").order_by("pk")
    assert [(entry.tool, entry.actor_id) for entry in entries] == [
        ("grant.give", "u_ann"),
        ("grant.revoke", "staff:relayport"),
    ]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("step", ["exchange", "refresh"])
def test_of_requests_that_race_one_wins_and_the_grant_ends(oauth, step):
    secret = oauth.code() if step == "exchange" else oauth.tokens()
    with ThreadPoolExecutor(4) as pool:
        racing = [in_thread(pool, lambda: getattr(oauth, step)(secret)) for _ in range(4)]
    assert sorted(each.result().status_code for each in racing) == [200, 400, 400, 400]
    assert not grants_of(oauth.member).exists()


def test_a_refresh_cannot_widen_the_grant(oauth):
    tokens = oauth.tokens(scope="read")
    assert refusal(oauth.refresh(tokens, scope="read write")) == (400, "invalid_scope")
    assert refusal(oauth.refresh(tokens, resource=f"{ORIGIN}/t/b/mcp")) == (400, "invalid_target")
    assert oauth.refresh(tokens, scopes="write").json()["scope"] == "read"


def test_a_refresh_asks_whether_the_member_may_still_act(oauth, settings):
    tokens = oauth.tokens()
    settings.RELAYPORT_MEMBER_HOOK = lambda user, tenant: None
    assert refusal(oauth.refresh(tokens)) == INVALID_GRANT


def test_a_member_who_is_let_in_again_gets_no_old_grant_back(oauth):
    tokens, code = oauth.tokens(), oauth.code()
    update_member(TESTER, oauth.member, active=False)
    update_member(TESTER, oauth.member, active=True)
    assert refusal(oauth.refresh(tokens)) == refusal(oauth.exchange(code)) == INVALID_GRANT


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_revokes_only_its_own_grant(oauth, kind):
    tokens, own = oauth.tokens(), oauth.client_id
    oauth.register()
    for token in (tokens[kind], oauth.connector.token, "unknown"):
        assert oauth.post("revoke", token=token).status_code == 200
    assert oauth.works(tokens) and oauth.connector.rpc("ping").status_code == 200
    oauth.client_id = own
    assert refusal(oauth.post("revoke")) == (400, "invalid_request")
    assert oauth.post("revoke", token=tokens[kind]).status_code == 200
    assert not oauth.works(tokens)
    assert refusal(oauth.refresh(tokens)) == INVALID_GRANT


def test_ending_a_members_grants_reaches_codes_too(oauth):
    tokens, code = oauth.tokens(), oauth.code()
    end_grants_of(TESTER, oauth.member)
    assert not oauth.works(tokens)
    assert refusal(oauth.exchange(code)) == INVALID_GRANT


def test_a_grant_outlives_its_access_token_and_is_swept_when_it_expires(oauth):
    past = timezone.now() - timedelta(minutes=1)
    tokens, code = oauth.tokens(), oauth.code()
    oauth.member.tokens.update(expires_at=past)
    expire_oauth_tokens()
    expire_grants()
    assert not oauth.works(tokens)
    tokens = oauth.refresh(tokens).json()
    assert oauth.works(tokens)
    OAuthGrant.objects.update(expires_at=past)
    assert refusal(oauth.refresh(tokens)) == refusal(oauth.exchange(code)) == INVALID_GRANT
    expire_grants()
    assert not oauth.member.tokens.exists()


def test_a_tenants_export_has_its_grants_without_their_hashes(acme):
    [table] = [each for each in tenant_tables(acme.tenant) if each.model is OAuthGrant]
    names = [field.name for field in exported_fields(table)]
    assert "client_id" in names and not [name for name in names if "hash" in name]
