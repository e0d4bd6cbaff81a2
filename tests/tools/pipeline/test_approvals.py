"""One approval is one write, and whoever repeats a write is told the truth."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F

from relayport.sdk import Forbidden
from relayport_tenants.members.blocking import block_actor
from relayport_tenants.tenants import update_tenant
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write
from relayport_tools.sweeps import expire_keys
from tests.fixtures.calls import MANAGER, TESTER, in_thread

ADJUST = {"sku": "TEST-1", "delta": 1, "reason": "count"}


@pytest.mark.parametrize("first_key", [None, "k1"])
def test_an_approval_writes_once_whatever_key_comes_with_it(connector, globex, first_key):
    def adjust(key, delta=1, by=connector):
        return by.call("inventory.adjust", ADJUST | {"delta": delta}, key=key, approval="apr_1")

    first = adjust(first_key)
    assert [adjust(key).result for key in (None, "k1", "k2")] == [first.result] * 3
    assert {adjust(key, 2).code for key in (None, "k1", "k3")} == {"idempotency_conflict"}
    assert connector.call("probes.change", approval="apr_1").code == "idempotency_conflict"
    assert (connector.on_hand(), adjust(None, 5, globex)["on_hand"]) == (1001, 1005)


def test_a_refusal_or_a_fault_does_not_use_up_an_approval_but_a_business_error_does(acme):
    for arguments in ({"sleep": "x"}, {"fail": "internal_error"}):
        assert acme.call("probes.change", arguments, approval="apr_1").result is None
    assert acme.call("probes.change", {"fail": "conflict"}, approval="apr_1").code == "conflict"
    assert acme.call("probes.change", approval="apr_1").code == "idempotency_conflict"


def test_an_approval_is_remembered_as_long_as_a_key(acme):
    for hours, on_hand in ((0, 1001), (71, 1001), (2, 1002)):
        IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(hours=hours))
        expire_keys()
        assert acme.call("inventory.adjust", ADJUST, approval="apr_1")["on_hand"] == on_hand


@pytest.mark.django_db(transaction=True)
def test_an_approval_sent_many_times_at_once_writes_once(acme):
    def send(key):
        return lambda: acme.call("probes.change", {"sleep": 0.2}, key=key, approval="apr_1")

    with ThreadPoolExecutor(6) as pool:
        sent = [in_thread(pool, send(key)) for key in (None, None, "a", "a", "b", "c")]
    assert (len({each.result()["call"] for each in sent}), acme.on_hand()) == (1, 1001)


def test_an_approval_of_an_outside_write_is_held_and_settled_like_a_key(acme, tmp_path):
    marks = tmp_path / "marks"

    def send(key):
        arguments = {"mark": str(marks), "fail": "upstream_error"}
        return acme.call("probes.send", arguments, key=key, approval="apr_1")

    assert [send(key).code for key in (None, None, "k")] == ["upstream_error", *["conflict"] * 2]
    settle_write(TESTER, IdempotencyKey.objects.unknown().get(), carried_out=True, record_id="M-1")
    assert (send("other")["id"], len(marks.read_text().splitlines())) == ("M-1", 1)


def refuse(call, tool_name, arguments):
    return False


def refuse_in_words(call, tool_name, arguments):
    raise Forbidden("You have left the team.")


@pytest.mark.parametrize("change", ["blocked", "role", "suspended", "refuse", "refuse_in_words"])
def test_who_has_lost_access_learns_that_the_write_was_made_and_no_more(acme, settings, change):
    assert acme.call("inventory.adjust", ADJUST, key="k", actor=MANAGER)["on_hand"] == 1001
    assert acme.call("probes.change", {"fail": "conflict"}, key="e", actor=MANAGER).code
    if change == "blocked":
        block_actor(TESTER, acme.tenant, actor_id=MANAGER["id"])
    elif change == "role":
        tools = ["inventory.adjust", "probes.change"]
        switch_tools(TESTER, [acme.tenant], tools, allowed_roles=["owner"])
    elif change == "suspended":
        update_tenant(TESTER, acme.tenant, status="suspended")
    else:
        settings.RELAYPORT_PERMISSION_HOOK = f"{__name__}.{change}"

    again = acme.call("inventory.adjust", ADJUST, key="k", actor=MANAGER)
    assert (again.code, "1001" in str(again.raw)) == ("forbidden", False)
    assert again.message.startswith("This write was carried out. Its result is withheld.")
    refused = acme.call("probes.change", {"fail": "conflict"}, key="e", actor=MANAGER)
    assert (refused.code, "carried out" in refused.message) == ("forbidden", False)
