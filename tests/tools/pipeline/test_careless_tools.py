"""The promises hold for tool code that takes no care of them."""

import json
import logging

import pytest
from django.db import connection, connections
from hypothesis import given
from hypothesis import strategies as st

from relayport.testing.kit import Kit
from relayport_erp.models import Product
from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.isolation.statements import read_script
from tests.fixtures.calls import make_connector
from tests.fixtures.waiting import wait_until
from tests.toolsets import careless

committing = pytest.mark.django_db(transaction=True)
WRITERS = ["careless.do", "careless.do_later", "careless.do_outside"]


def stocked(slug):
    connector = make_connector(slug, erp_data=False)
    Product.objects.bulk_create(
        Product(tenant=connector.tenant, sku=f"TEST-{n}", name="Sample", price=1, on_hand=10)
        for n in range(1, 8)
    )
    return connector


@pytest.fixture
def acme(db):
    careless.seen.clear()
    return stocked("acme")


@pytest.fixture
def globex(db):
    return stocked("globex")


def run(connector, tool, arguments, **context):
    """The result or the error's code, of a call or of the job that it starts."""
    answer = connector.call(tool, arguments, **context)
    if not tool.endswith("_later"):
        return answer.result or answer.code
    Kit().run_jobs()
    job = connector.call("jobs.get", {"job_id": answer["job_id"]}).result
    return job.get("result") or job["error"]["code"]


def do(connector, tool, *steps, **context):
    outcome = run(connector, tool, {"steps": steps}, **context)
    return outcome if isinstance(outcome, str) else "ok"


def stock(connector):
    return Product.objects.get(tenant=connector.tenant, sku="TEST-1").on_hand


def events():
    noted = Event.objects.filter(type="careless.noted").order_by("id")
    return [json.loads(event.data_json)["n"] for event in noted]


@committing
@pytest.mark.parametrize("tool", ["careless.look", "careless.look_outside", "careless.look_later"])
def test_however_a_tool_reads_it_sees_its_own_tenant(acme, globex, tool):
    careless.SHARED_POOL.submit(int).result()  # Its thread is older than the calls.
    for connector in (acme, globex):
        own = {connector.tenant.pk}
        found = {way: run(connector, tool, {"way": way}) for way in careless.WAYS_TO_READ}
        found = {way: set(f["owners"]) if isinstance(f, dict) else f for way, f in found.items()}
        assert found == dict.fromkeys(careless.WAYS_TO_READ, own)
        for way in careless.WAYS_TO_FAIL:
            assert run(connector, tool, {"way": way}) in ("internal_error", {"owners": [*own]}), way
    assert len(careless.SHARED_POOL.submit(careless.owners).result()) == 2
    careless.SHARED_POOL.submit(connections.close_all).result()


def test_a_validator_is_in_scope(acme, globex):
    assert acme.call("careless.look_while_validating", {"sku": "x"}).code is None
    assert careless.seen == [[acme.tenant.pk]]


@committing
def test_a_thread_that_outlives_its_tool_gets_an_error(acme, globex):
    careless.late_thread_may_go.clear()
    assert do(acme, "careless.do", "leave a thread") == "ok"
    careless.late_thread_may_go.set()
    wait_until(lambda: careless.seen, 30)
    assert "outlived the tool" in careless.seen[0]


@committing
@pytest.mark.parametrize("tool", WRITERS)
def test_commit_hooks_change_their_own_tenant_only(acme, globex, tool):
    for step in ("empty on commit", "empty in scope on commit", "empty in a pool on commit"):
        Product.objects.update(on_hand=10)
        assert (do(acme, tool, step), stock(acme), stock(globex)) == ("ok", 0, 10), step


@committing
@pytest.mark.parametrize("tool", WRITERS)
def test_a_commit_hook_that_raises_is_logged_and_spoils_nothing(acme, tool, caplog):
    with caplog.at_level(logging.ERROR):
        assert do(acme, tool, "add one", "fail on commit", "emit on commit") == "ok"
    assert (stock(acme), events()) == (11, ["hook"])
    assert "commit hook failed" in caplog.text


@committing
def test_a_read_cannot_write_even_if_it_is_external(acme):
    for tool in ("careless.do_reading", "careless.do_reading_outside"):
        for step in ("add one", "add one and commit", "add one in a thread", "empty across"):
            assert (do(acme, tool, step), stock(acme)) == ("internal_error", 10), (tool, step)


def test_a_read_cannot_write_inside_a_tests_transaction_either(acme):
    assert do(acme, "careless.do_reading_outside", "add one") == "internal_error"
    assert (do(acme, "careless.do_outside", "add one"), stock(acme)) == ("ok", 11)


@committing
@pytest.mark.parametrize("tool", WRITERS[:2])
def test_nothing_that_a_failed_write_did_is_kept(acme, tool):
    for steps in (["add one and commit", "crash"], ["add one in a thread"]):
        assert (do(acme, tool, *steps, key="k"), stock(acme)) == ("internal_error", 10)
    assert do(acme, tool, "add one and commit", "add one and roll back", key="k") == "ok"
    assert stock(acme) == 11


@committing
@pytest.mark.parametrize("tool", WRITERS)
def test_an_event_exists_exactly_when_its_change_does(acme, tool):
    assert do(acme, tool, "emit", "emit and undo", "emit in atomic", "emit on commit") == "ok"
    assert sorted(events()) == ["hook", "in atomic", "plain"]
    assert Event.objects.values("call_id").distinct().count() == 1
    Event.objects.all().delete()

    assert do(acme, tool, "emit", "add one", "emit in atomic", "refuse") == "conflict"
    is_kept = tool == "careless.do_outside"
    assert (stock(acme), events()) == ((11, ["in atomic"]) if is_kept else (10, []))


def test_a_savepoint_made_by_hand_undoes_events_too(acme):
    assert (do(acme, "careless.do", "emit", "emit and undo by hand"), events()) == ("ok", ["plain"])


@committing
@pytest.mark.parametrize("tool", [*WRITERS, "careless.do_reading", "careless.do_reading_outside"])
def test_across_tenants_is_the_way_out_and_is_logged(acme, globex, tool):
    assert do(acme, tool, "look across") == "ok"
    assert careless.seen == [[acme.tenant.pk, globex.tenant.pk], [acme.tenant.pk]]
    entry = AuditEntry.objects.filter(tool=tool).latest("id")
    assert entry.arguments["relayport/across_tenants"] == ["Count the group's stock"]


@committing
def test_across_tenants_shares_the_calls_transaction_and_is_logged_from_a_hook(acme, globex):
    assert (do(acme, "careless.do", "empty across", "refuse"), stock(globex)) == ("conflict", 10)
    assert do(acme, "careless.do", "empty across", "look across on commit") == "ok"
    late = AuditEntry.objects.get(tool="call.across_tenants")
    assert (stock(globex), late.arguments["after"]) == (0, {"reason": "Count the group's stock"})
    assert late.call_id == AuditEntry.objects.get(tool="careless.do", outcome="ok").call_id


HIDDEN = st.lists(st.sampled_from(["; COMMIT;", "'", '"', "\\", "$$", "--", "/*", "*/", "\n", "é"]))


@pytest.mark.django_db
@given(HIDDEN.map("".join), st.sampled_from(["plain", "escaped", "dollars"]))
def test_text_that_only_looks_like_a_commit_is_left_alone(text, quoting):
    literal = {
        "plain": "'{}'".format(text.replace("'", "''")),
        "escaped": "E'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'")),
        "dollars": f"$tag${text}$tag$",
    }[quoting]
    select = f"SELECT /* a /* ; END; */ ' */ {literal} -- ; END\n"
    assert read_script(f"{select}; END").sql == f"{select};SAVEPOINT relayport_own"
    with connection.cursor() as cursor:
        cursor.execute(select)
        assert cursor.fetchone() == (text,)
