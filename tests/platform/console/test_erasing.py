"""Erasure reaches entries about a person, and their block stays in force."""

import pytest
from django.core.exceptions import ValidationError

from relayport.console.audit.erasing import erase_person, other_chains
from relayport.console.links import admin_url
from relayport_tenants.audit.changes import SYSTEM, Staff, record_change
from relayport_tenants.audit.inspection import check_chain
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.sealing import seal_chain
from relayport_tenants.members.blocking import block_actor, erase_block, unblock_actor
from relayport_tenants.models import BlockedActor
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import claim_next
from relayport_tools.jobs.working import work_on
from tests.fixtures.calls import MANAGER, TESTER
from tests.fixtures.console import api_client
from tests.fixtures.forms import OpenForm
from tests.tenants.audit.logbook import run

ID = '林"wei_1'
LIN = MANAGER | {"id": ID}


def erase(tenant, actor_id=ID):
    chain = seal_chain(tenant and tenant.pk)
    count = erase_person(TESTER, chain, actor_id)
    chain.refresh_from_db()
    assert not check_chain(chain)
    return count


def stored():
    return str([*AuditEntry.objects.values(), *BlockedActor.objects.values()])


def test_a_block_loses_its_id_and_reason_and_stays_in_force(acme, globex):
    unblock_actor(TESTER, block_actor(TESTER, acme.tenant, actor_id=ID, reason="Sample theft"))
    acme.call("orders.search", actor=LIN)
    block = block_actor(TESTER, acme.tenant, actor_id=ID, reason="Sample theft again")
    block_actor(TESTER, acme.tenant, actor_id="u_other", reason="Left")

    assert erase(acme.tenant) == 4
    assert "wei_1" not in stored()
    assert "theft" not in stored()
    assert stored().count("Left") == 2
    # Erasing the hash itself must not lift the block.
    erase(acme.tenant, BlockedActor.objects.get(pk=block.pk).actor_id)
    assert acme.call("orders.search", actor=LIN).code == "forbidden"
    assert acme.call("orders.search", actor=MANAGER).outcome == "ok"
    assert globex.call("orders.search", actor=LIN).outcome == "ok"
    with pytest.raises(ValidationError, match="already blocked"):
        block_actor(TESTER, acme.tenant, actor_id=ID)

    unblock_actor(TESTER, block)
    assert "wei_1" not in AuditEntry.objects.latest("pk").arguments_json
    assert acme.call("orders.search", actor=LIN).outcome == "ok"


def test_an_erased_persons_block_refuses_a_replay(acme):
    write = ("inventory.adjust", {"sku": "TEST-1", "delta": 1, "reason": "count"})
    assert acme.call(*write, key="k", actor=LIN).outcome == "ok"
    block_actor(TESTER, acme.tenant, actor_id=ID)
    erase(acme.tenant)
    assert acme.call(*write, key="k", actor=LIN).code == "forbidden"


def test_a_hashed_block_stops_a_queued_job(acme):
    acme.call("probes.slow_change", actor=LIN)
    block_actor(TESTER, acme.tenant, actor_id=ID)
    erase_block(acme.tenant, ID)
    work_on(claim_next())
    assert Job.objects.get().error_code == "forbidden"


def test_an_erased_block_is_found_by_its_id_and_lifted(acme, as_support, api):
    OpenForm(as_support, admin_url(BlockedActor, "add", tenant="acme")).send(actor_id=ID)
    block = BlockedActor.objects.get()
    block_actor(TESTER, acme.tenant, actor_id="u_other")
    erase(acme.tenant)

    [found] = api.get("tenants/acme/blocked/", {"q": f" {ID} "}).json()["results"]
    assert (found["id"], found["erased"]) == (block.pk, True)
    page = as_support.get(admin_url(BlockedActor, q=ID)).text
    assert "An erased person" in page
    assert "u_other" not in page
    page = as_support.post(admin_url(block, "unblock"), follow=True)
    assert "An erased person is no longer blocked" in page.text
    assert BlockedActor.objects.get().actor_id == "u_other"


def test_changes_to_a_member_of_staff_go_with_their_email_and_address(db, api):
    for name in ("kim", "kimberly"):
        body = {"username": name, "role": "support", "email": f"{name}@example.com"}
        user = api.post("staff/", body | {"all_tenants": True}).json()
        after = {"username": name, "address": f"address-of-{name}."}
        record_change(SYSTEM, "staff.sign_in_failed", record_id=user["id"], after=after)
    record_change(Staff("kim", "admin"), "staff.sign_in", after={"address": "address-of-kim."})

    assert erase(None, "staff:kim") == 3
    assert "kim@example.com" not in stored()
    assert "address-of-kim." not in stored()
    assert "kimberly@example.com" in stored()


@pytest.mark.parametrize(
    ("actor_id", "note", "erased"),
    [
        ("u_1", "Asked U_1.", 1),
        ("u_1", "已问过u_1本人", 1),
        ("u_1", "Asked u_12 and u_1.b", 0),
        ("7", "Sent 7 boxes", 0),
    ],
)
def test_a_note_goes_only_if_it_surely_holds_the_id(acme, actor_id, note, erased):
    record_change(TESTER, "write.settle", tenant=acme.tenant, after={"note": note})
    assert erase(acme.tenant, actor_id) == erased


def test_other_chains_that_name_them_are_told_to_those_who_may_see_them(acme, globex, api):
    block_actor(TESTER, globex.tenant, actor_id=ID)
    acme.call("orders.search", actor=LIN)
    path, body = "tenants/acme/audit/erase/", {"actor_id": ID}

    answer = api.post(path, body).json()
    assert [chain["tenant"] for chain in answer["other_chains"]] == ["globex"]
    assert api_client("admin", [acme.tenant]).post(path, body).json()["other_chains"] == []
    printed = run("erase", "--tenant", "acme", "--actor", ID)
    assert "globex" in printed
    assert answer["stays"][0] in printed

    erase(globex.tenant)
    assert other_chains(seal_chain(acme.tenant.pk), ID, None) == []
