from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db.models import F

from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.credentials.tokens import rotate_token
from relayport_tenants.models import Token
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.models import IdempotencyKey
from relayport_tools.sweeps import expire_keys
from tests.fixtures.calls import TESTER, in_thread
from tests.fixtures.waiting import wait_until

ADJUST = {"sku": "TEST-1", "delta": 1, "reason": "count"}


def outcomes(tool="probes.change"):
    calls = AuditEntry.objects.filter(kind="call", tool=tool).order_by("id")
    return list(calls.values_list("outcome", flat=True))


def test_a_key_survives_argument_order_transport_and_rotation(acme):
    first = acme.call("inventory.adjust", ADJUST, key="k")
    rotated = replace(acme, token=rotate_token(TESTER, Token.objects.get()).secret)
    again = rotated.over("rest").call("inventory.adjust", dict(reversed(ADJUST.items())), key="k")
    assert (again.result, acme.on_hand()) == (first.result, 1001)
    assert outcomes("inventory.adjust") == ["ok", "replayed"]


def test_a_key_belongs_to_one_tool_and_its_arguments_as_sent(connector):
    connector.call("probes.change", key="k")
    assert connector.call("probes.dangle", key="k").code == "idempotency_conflict"
    assert connector.call("probes.change", {"sleep": 0}, key="k").code == "idempotency_conflict"


def test_tenants_keys_are_independent(acme, globex):
    for delta, each in enumerate((acme, globex), start=1):
        assert (
            each.call("inventory.adjust", ADJUST | {"delta": delta}, key="k")["on_hand"]
            == 1000 + delta
        )


def test_reads_ignore_keys_and_writes_without_one_always_run(connector):
    assert connector.call("probes.echo", {"count": 1}, key="k")["count"] == 1
    assert connector.call("probes.echo", {"count": 2}, key="k")["count"] == 2
    for key in (None, None, "k"):
        assert connector.call("probes.change", key=key)["ok"]
    assert connector.on_hand() == 1003


def test_refusals_do_not_use_up_a_key(connector):
    assert connector.with_token(scopes=["read"]).call("probes.change", key="k").code == "forbidden"
    assert connector.call("probes.change", {"sleep": "x"}, key="k").code == "invalid_arguments"
    assert connector.call("probes.change", key="k")["ok"]
    assert outcomes() == ["forbidden", "invalid_arguments", "ok"]


def test_a_finished_key_is_answered_after_its_tool_is_taken_away(connector):
    first = connector.call("probes.change", key="k")
    switch_tools(TESTER, [connector.tenant], ["probes.change"], enabled=False)
    assert connector.call("probes.change", key="k").result == first.result
    assert connector.call("probes.change", key="other").result is None
    assert connector.with_token(scopes=["read"]).call("probes.change", key="k").result is None


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("probes.change", {"fail": "conflict"}, "conflict"),
        ("probes.change", {"sql": "SELECT 2147483647 + 1"}, "invalid_arguments"),
        ("probes.dangle", {}, "conflict"),
    ],
)
@pytest.mark.django_db(transaction=True)
def test_a_business_error_is_undone_and_stored(acme, tool, arguments, code):
    first, again = (acme.call(tool, arguments, key="k") for _ in range(2))
    assert (first.code, again.raw) == (code, first.raw)
    assert (acme.on_hand(), Event.objects.count()) == (1000, 0)
    assert outcomes(tool) == [code, "replayed"]


@pytest.mark.parametrize("code", ["internal_error", "upstream_error", "rate_limited"])
def test_a_fault_is_undone_and_frees_the_key(connector, code):
    assert connector.call("probes.change", {"fail": code}, key="k").code == code
    assert (connector.on_hand(), Event.objects.count()) == (1000, 0)
    assert connector.call("probes.change", key="k")["ok"]
    assert outcomes() == [code, "ok"]


def test_a_write_that_returns_the_wrong_shape_is_not_committed(acme):
    assert (acme.call("probes.misshape").code, acme.on_hand()) == ("internal_error", 1000)


@pytest.mark.django_db(transaction=True)
def test_commit_hooks_run_only_for_what_is_committed(acme, tmp_path):
    acme.call("probes.change", {"mark": str(tmp_path / "failed"), "fail": "conflict"})
    acme.call("probes.change", {"mark": str(tmp_path / "made")})
    assert {path.name for path in tmp_path.iterdir()} == {"failed", "made", "made.committed"}
    (tmp_path / "broken.committed").mkdir()
    assert acme.call("probes.change", {"mark": str(tmp_path / "broken")})["ok"]


@pytest.mark.django_db(transaction=True)
def test_a_duplicate_waits_and_then_is_told_to_retry(acme, settings, tmp_path):
    slow = {"sleep": 1.5, "mark": str(tmp_path / "running")}
    with ThreadPoolExecutor() as pool:
        first = in_thread(pool, lambda: acme.call("probes.change", slow, key="k"))
        wait_until((tmp_path / "running").exists, 10)
        settings.RELAYPORT_DUPLICATE_WAIT_SECONDS = 0.05
        impatient = acme.call("probes.change", slow, key="k")
        settings.RELAYPORT_DUPLICATE_WAIT_SECONDS = 15
        patient = acme.call("probes.change", slow, key="k")
    assert (impatient.status, "Retry-After" in impatient.headers) == (429, True)
    assert (patient.result, acme.on_hand()) == (first.result().result, 1001)


@pytest.mark.django_db(transaction=True)
def test_a_tenant_over_its_cap_in_flight_gets_429_and_others_do_not(
    acme, globex, settings, tmp_path
):
    settings.RELAYPORT_TENANT_CALLS_IN_FLIGHT = 1
    slow = {"sleep": 1.5, "mark": str(tmp_path / "running")}
    with ThreadPoolExecutor() as pool:
        in_thread(pool, lambda: acme.call("probes.change", slow))
        wait_until((tmp_path / "running").exists, 10)
        assert (acme.call("probes.echo").status, globex.call("probes.echo").status) == (429, 200)
    assert acme.call("probes.echo").status == 200


def test_old_keys_expire_unless_they_are_unresolved(acme, tmp_path):
    acme.call("probes.change", key="done")
    acme.call("probes.send", {"mark": str(tmp_path / "m"), "fail": "upstream_error"}, key="unknown")
    IdempotencyKey.objects.update(created_at=F("created_at") - timedelta(days=4))
    expire_keys()
    assert [key.key for key in IdempotencyKey.objects.all()] == ["unknown"]
