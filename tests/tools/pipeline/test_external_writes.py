from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write
from relayport_tools.sweeps import give_up_on_abandoned_writes
from tests.fixtures.calls import TESTER


@pytest.fixture
def send(connector, tmp_path):
    marks = tmp_path / "marks"
    marks.touch()

    def send(fail="", key="k", approval="apr_1"):
        arguments = {"mark": str(marks), "fail": fail}
        return connector.call("probes.send", arguments, key=key, approval=approval)

    send.times = lambda: len(marks.read_text().splitlines())
    return send


@pytest.mark.django_db(transaction=True)
def test_it_happens_once_and_sees_only_its_tenant(send, globex):
    first = send()
    assert (first["orders_seen"], send().result) == (240, first.result)
    assert (send.times(), Event.objects.count()) == (1, 1)


def test_a_rejection_is_stored(send):
    assert (send("conflict").code, send("conflict").code, send.times()) == (
        "conflict",
        "conflict",
        1,
    )


@pytest.mark.parametrize("fail", ["not_carried_out", "rate_limited"])
def test_what_provably_did_nothing_frees_the_key(send, fail):
    assert send(fail).code in ("upstream_error", "rate_limited")
    assert send()["ok"]


@pytest.mark.parametrize("fail", ["upstream_error", "internal_error"])
def test_an_unclear_outcome_is_never_sent_again(send, fail):
    first, again = send(fail), send(fail)
    assert (first.code, again.code, send.times()) == ("upstream_error", "conflict", 1)
    assert "may have been carried out" in first.message
    assert first.message.startswith(again.message)
    assert IdempotencyKey.objects.unknown().get().pending_entry["approval_id"] == "apr_1"


def test_an_unclear_outcome_is_listed_even_without_a_key(send):
    send(key=None, approval=None)
    send("upstream_error", key=None, approval=None)
    assert IdempotencyKey.objects.count() == IdempotencyKey.objects.unknown().count() == 1


def test_a_person_settles_it_either_way(send):
    send("upstream_error")
    settle_write(TESTER, IdempotencyKey.objects.unknown().get(), carried_out=False)
    send("upstream_error")
    key = IdempotencyKey.objects.unknown().get()
    settle_write(TESTER, key, carried_out=True, record_id="M-1")
    assert (send("upstream_error")["id"], send.times()) == ("M-1", 2)
    with pytest.raises(ValidationError):
        settle_write(TESTER, key, carried_out=False)


def test_a_write_whose_process_died_becomes_unknown_and_is_logged(send):
    send("upstream_error")
    IdempotencyKey.objects.update(
        status="running", lease_until=timezone.now() - timedelta(minutes=1)
    )
    assert (send("upstream_error").code, send.times()) == ("conflict", 1)
    give_up_on_abandoned_writes()
    assert IdempotencyKey.objects.unknown().count() == 1
    assert AuditEntry.objects.filter(outcome="upstream_error").count() == 2
