"""A member's token acts as that member, and as nobody else."""

import pytest
from django.contrib.auth import get_user_model

from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.models import BlockedActor, Member, Token
from relayport_tools.approvals.policy import set_needs_approval
from relayport_tools.catalogue.switches import switch_tools
from tests.fixtures.calls import MANAGER, TESTER
from tests.fixtures.members import as_member, make_member

READ = ("inventory.get", {"sku": "TEST-1"})


def test_the_actor_is_the_member_whatever_the_call_claims(acme, anns):
    set_needs_approval(TESTER, acme.tenant, "probes.change", needed=False)
    for _ in range(2):
        assert anns.call("probes.change", actor=MANAGER, approval="apr_made_up")["ok"]
    entry = AuditEntry.objects.filter(tool="probes.change").last()
    assert (entry.actor_id, entry.approval_id, acme.on_hand()) == ("u_ann", "", 1002)
    switch_tools(TESTER, [acme.tenant], ["inventory.get"], allowed_roles=["manager"])
    assert anns.call(*READ, actor=MANAGER).code == "forbidden"
    Member.objects.update(role="manager")
    assert anns.call(*READ).outcome == "ok"


def test_a_blocked_or_inactive_member_is_out_even_if_the_token_lives(acme, anns):
    BlockedActor.objects.create(tenant=acme.tenant, actor_id="u_ann")
    assert anns.call(*READ, actor=MANAGER).code == "forbidden"
    Member.objects.update(active=False)
    assert anns.call(*READ).status == 401


@pytest.mark.parametrize("tool", [READ, ("probes.change", {})], ids=["read", "write"])
def test_the_hosts_hook_is_asked_on_every_call(acme, settings, tool):
    user = get_user_model().objects.create(username="sample")
    theirs = as_member(acme, make_member(acme, str(user.pk)))
    set_needs_approval(TESTER, acme.tenant, "probes.change", needed=False)
    answers = [None, {"role": "buyer"}]
    settings.RELAYPORT_MEMBER_HOOK = lambda user, tenant: answers.pop()
    assert theirs.call(*tool).outcome == "ok"
    assert AuditEntry.objects.get(tool=tool[0], kind="call").actor["role"] == "buyer"
    assert theirs.call(*tool).code == "forbidden"


def test_a_tool_is_still_in_tenant_scope_after_the_hook(acme, globex, settings):
    user = get_user_model().objects.create(username="sample")
    theirs = as_member(acme, make_member(acme, str(user.pk)))
    set_needs_approval(TESTER, acme.tenant, "probes.change", needed=False)
    settings.RELAYPORT_MEMBER_HOOK = lambda user, tenant: {}
    assert theirs.call("probes.change")["ok"]
    assert (acme.on_hand(), globex.on_hand()) == (1001, 1000)


def test_a_members_tokens_share_one_rate_limit(acme, ann, anns):
    second = as_member(acme, ann)
    Token.objects.filter(member=ann).update(rate_limit_per_minute=1)
    assert [each.call(*READ).outcome for each in (anns, second)] == ["ok", "rate_limited"]


@pytest.mark.parametrize("needed", [True, False])
def test_nobody_replays_a_members_key_and_a_member_replays_nobodys(acme, anns, bob, needed):
    set_needs_approval(TESTER, acme.tenant, "probes.change", needed)
    anns.call("probes.change", key="anns")
    acme.call("probes.change", key="acmes")
    for caller, key in ((as_member(acme, bob), "anns"), (acme, "anns"), (anns, "acmes")):
        assert caller.call("probes.change", key=key).code == "idempotency_conflict"


def test_a_member_sees_and_cancels_only_their_own_jobs(acme, anns, bob):
    own = anns.call("probes.change")["job_id"]
    for caller in (as_member(acme, bob), acme):
        other = {"job_id": caller.call("probes.slow_change")["job_id"]}
        for tool in ("jobs.get", "jobs.cancel"):
            assert anns.call(tool, other).code == "not_found"
    assert [job["job_id"] for job in anns.call("jobs.search")["items"]] == [own]
