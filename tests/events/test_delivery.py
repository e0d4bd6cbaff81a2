from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models.functions import Now
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from relayport.settings.mail import admins
from relayport_events import sweeps
from relayport_events.delivery.backlog import oldest_waiting_age
from relayport_events.delivery.batches import claim, record_results
from relayport_events.delivery.leases import has_room
from relayport_events.delivery.retries import SCHEDULE, SWITCH_OFF_AFTER, retry_delay
from relayport_events.delivery.turns import take_turn
from relayport_events.endpoints import create_endpoint, update_endpoint
from relayport_events.models import Attempt, Delivery, Endpoint, Lease
from relayport_events.outbox import emit
from relayport_events.webhooks import AttemptResult
from relayport_tenants.audit.changes import SYSTEM
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.tenants import update_tenant
from tests.fixtures.receivers import after, answer, hang, stream


def wait_for_retry():
    return Delivery.objects.earliest("pk").next_attempt_at - Attempt.objects.last().started_at


def statuses():
    return list(Delivery.objects.order_by("pk").values_list("status", flat=True))


def test_an_event_arrives_signed_and_once(shop, hook, receiver, work):
    event_id = emit(shop, "parcels.sent", {"to": "上海"}, approval_id="apr_1")
    work()
    work(retry=True)
    (request,) = receiver.requests
    body = request.verified(hook.secret)
    assert body.pop("timestamp").endswith("+08:00")
    assert body == {
        "id": event_id,
        "type": "parcels.sent",
        "tenant": "shop",
        "data": {"to": "上海"},
        "approval_id": "apr_1",
    }
    assert request.headers["content-type"] == "application/json"
    assert Endpoint.objects.get().health == "healthy"
    assert not Lease.objects.exists()


def test_a_backlog_goes_out_in_batches_over_one_connection(
    shop, hook, receiver, work, django_assert_max_num_queries
):
    ids = [emit(shop, "parcels.sent", {}) for _ in range(200)]
    with django_assert_max_num_queries(199):
        work()
    assert receiver.ids() == ids
    assert len({request.client_port for request in receiver.requests}) == 1
    assert set(statuses()) == {"delivered"}


def test_a_failure_is_kept_and_retried_with_the_same_id(shop, hook, receiver, work):
    receiver.script = [answer(500, b"\0\xffbroken" + b"x" * 5000)]
    event_id = emit(shop, "parcels.sent", {})
    work()
    attempt = Attempt.objects.get()
    assert (attempt.status_code, attempt.reply[2:8], len(attempt.reply)) == (500, "broken", 1024)
    assert timedelta(seconds=5) <= wait_for_retry() < timedelta(seconds=10)
    assert Endpoint.objects.get().health == "failing"

    work(retry=True)
    assert receiver.ids() == [event_id, event_id]
    assert receiver.requests[0].body == receiver.requests[1].body
    assert (statuses(), Endpoint.objects.get().health) == (["delivered"], "healthy")


def test_one_refused_event_does_not_hold_up_the_next(shop, hook, receiver, work):
    receiver.script = [answer(400)]
    for _ in range(3):
        emit(shop, "parcels.sent", {})
    work()
    assert statuses() == ["pending", "delivered", "delivered"]


def test_retry_after_pauses_the_whole_endpoint(shop, hook, receiver, work):
    receiver.script = [answer(), answer(429, headers={"Retry-After": "120"})]
    ids = [emit(shop, "parcels.sent", {}) for _ in range(4)]
    work()
    assert receiver.ids() == ids[:2]
    in_100_seconds = timezone.now() + timedelta(seconds=100)
    assert Delivery.objects.get(failures=1).next_attempt_at > in_100_seconds
    assert Endpoint.objects.get().paused_until > in_100_seconds

    Endpoint.objects.update(paused_until=Now())
    work()
    assert receiver.ids() == ids


@given(st.integers(1, len(SCHEDULE)), st.none() | st.floats(0, 1e15))
def test_a_retry_waits_as_long_as_asked_up_to_a_day(failures, asked):
    delay = retry_delay(failures, asked)
    assert delay >= max(SCHEDULE[failures - 1], timedelta(seconds=min(asked or 0, 86400)))
    assert delay <= timedelta(hours=29)


def test_retries_last_about_three_days_and_are_spread_out(shop, hook, receiver, work):
    receiver.default = answer(500)
    emit(shop, "parcels.sent", {})
    waited = timedelta()
    work()
    while statuses() == ["pending"]:
        waited += wait_for_retry()
        work(retry=True)
    assert (statuses(), len(receiver.requests)) == (["failed"], 13)
    assert SWITCH_OFF_AFTER < waited < timedelta(days=3.7)
    assert len({retry_delay(1) for _ in range(10)}) > 1


@pytest.mark.parametrize(
    ("status", "failing_for", "reason"),
    [(410, timedelta(), "gone"), (500, timedelta(days=3), "kept_failing")],
)
def test_a_lost_endpoint_is_switched_off_and_the_admins_are_told(
    shop,
    hook,
    receiver,
    work,
    settings,
    mailoutbox,
    django_capture_on_commit_callbacks,
    status,
    failing_for,
    reason,
):
    settings.ADMINS = admins(["ops@example.com"])
    Endpoint.objects.update(failing_since=Now() - failing_for)
    receiver.default = answer(status)
    for _ in range(2):
        emit(shop, "parcels.sent", {})
    with django_capture_on_commit_callbacks(execute=True):
        work()
    emit(shop, "parcels.sent", {})
    work(retry=True)

    assert (len(receiver.requests), statuses()) == (1, ["held"] * 3)
    assert Endpoint.objects.get().off_reason == reason
    (mail,) = mailoutbox
    assert "shop was switched off" in mail.subject
    assert str(status) in mail.body
    assert AuditEntry.objects.get(tool="endpoint.switch_off").transport == "system"


@pytest.mark.parametrize(
    ("respond", "status", "error"),
    [
        (hang, "pending", "in time"),
        (stream(b"HTTP/1.1 200 OK\r\nX: ", b"x", 0.02), "pending", "in time"),
        (stream(b"HTTP/1.1 200 OK\r\n\r\n", b"x", 0.02), "delivered", ""),
        (stream(b"HTTP/1.1 500 No\r\n\r\n", b"x" * 4096), "pending", "500"),
        (stream(b"\0 not HTTP\r\n\r\n", b"", 0.02), "pending", "broke off"),
        (answer(302, headers={"Location": "/new"}), "pending", "Redirects are not followed"),
    ],
    ids=["silent", "trickled headers", "trickled body", "endless", "not HTTP", "redirect"],
)
def test_an_unruly_receiver_costs_one_attempt(
    shop, hook, receiver, work, settings, respond, status, error
):
    settings.RELAYPORT_DELIVERY_TIMEOUT_SECONDS = 1.5
    receiver.default = respond
    emit(shop, "parcels.sent", {})
    work()
    assert statuses() == [status]
    assert error in Attempt.objects.get().error


def test_the_address_is_checked_again_when_connecting(shop, hook, receiver, work, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = []
    update_tenant(SYSTEM, shop, outbound_allow=[])
    emit(shop, "parcels.sent", {})
    work()
    assert receiver.requests == []
    assert "RELAYPORT_OUTBOUND_ALLOW" in Attempt.objects.get().error


def test_a_suspended_tenants_events_wait(shop, hook, receiver, work):
    event_id = emit(shop, "parcels.sent", {})
    update_tenant(SYSTEM, shop, status="suspended")
    assert take_turn(hook.endpoint.pk) == []
    assert (receiver.ids(), oldest_waiting_age()) == ([], 0)
    update_tenant(SYSTEM, shop, status="active")
    work()
    assert receiver.ids() == [event_id]


def encode_as_text(event):
    return f"{event.type} {event.data['n']}".encode()


def test_the_encoder_and_fixed_headers_shape_the_request(shop, hook, receiver, work, settings):
    settings.RELAYPORT_EVENT_ENCODER = f"{__name__}.encode_as_text"
    update_endpoint(SYSTEM, hook.endpoint, headers={"Content-Type": "text/plain", "X-Key": "k"})
    emit(shop, "parcels.sent", {"n": 1})
    emit(shop, "parcels.sent", {})
    work()
    (request,) = receiver.requests
    assert request.body == b"parcels.sent 1"
    assert (request.headers["content-type"], request.headers["x-key"]) == ("text/plain", "k")
    assert statuses() == ["delivered", "pending"]
    assert "KeyError" in Attempt.objects.last().error


def test_a_lost_workers_claim_is_taken_over_and_its_late_word_ignored(shop, hook, receiver, work):
    event_id, lease = emit(shop, "parcels.sent", {}), uuid4()
    (claimed,) = claim(hook.endpoint, lease, 10)
    work()
    assert receiver.ids() == []
    assert Delivery.objects.get().next_attempt_at < timezone.now() + timedelta(seconds=30)

    work(retry=True)
    claimed.failures, claimed.outcome = (
        len(SCHEDULE),
        AttemptResult(timezone.now(), 1, error="late"),
    )
    record_results(hook.endpoint, lease, [claimed])
    assert (receiver.ids(), statuses(), Attempt.objects.count()) == ([event_id], ["delivered"], 2)


def test_a_turn_ends_and_a_waiting_sibling_goes_first(shop, hook, receiver, monkeypatch):
    monkeypatch.setattr("relayport_events.delivery.turns.TURN_SECONDS", 0.05)
    sibling = create_endpoint(SYSTEM, shop, url=receiver.url).endpoint
    receiver.default = after(0.06, answer())
    for _ in range(5):
        emit(shop, "parcels.sent", {})
    assert take_turn(hook.endpoint.pk)[:2] == [sibling.pk, hook.endpoint.pk]
    assert len(receiver.requests) == 1


def test_work_in_flight_is_capped_until_the_leases_run_out(shop, hook, receiver, work):
    Endpoint.objects.update(last_success_at=Now())
    for _ in range(8):
        expires_at = Now() + timedelta(seconds=25)
        Lease.objects.create(id=uuid4(), endpoint=hook.endpoint, expires_at=expires_at)
    emit(shop, "parcels.sent", {})
    work()
    assert receiver.requests == []
    Lease.objects.update(expires_at=Now())
    work()
    assert len(receiver.requests) == 1


@given(st.lists(st.integers(0, 19), min_size=20, max_size=20), st.randoms())
def test_twenty_endpoints_that_hang_leave_room_for_another(tenant_of, random):
    now = timezone.now()
    wake_ups = [Endpoint(pk=pk, last_success_at=now) for pk in range(20)] * 10
    random.shuffle(wake_ups)
    in_flight = {tenant: [] for tenant in tenant_of}
    threads = 0
    for endpoint in wake_ups:
        if has_room(endpoint, in_flight[tenant_of[endpoint.pk]], threads):
            in_flight[tenant_of[endpoint.pk]].append(endpoint.pk)
            threads += 1
    assert threads <= 52
    assert all(has_room(Endpoint(pk=99), busy, threads) for busy in in_flight.values())


def test_the_sweeper_wakes_what_is_due_without_piling_up(shop, hook, work, monkeypatch):
    woken = []
    monkeypatch.setattr(sweeps, "wake_deliveries", woken.extend)
    sweeps.wake_due_deliveries()
    assert (woken, oldest_waiting_age()) == ([], 0)

    emit(shop, "parcels.sent", {})
    Delivery.objects.update(next_attempt_at=Now() - timedelta(minutes=5))
    sweeps.wake_due_deliveries()
    sweeps.wake_due_deliveries()
    assert woken == [hook.endpoint.pk]
    assert 300 <= oldest_waiting_age() < 360

    Endpoint.objects.update(woken_at=Now() - timedelta(seconds=6))
    sweeps.wake_due_deliveries()
    assert len(woken) == 2

    work()
    emit(shop, "parcels.sent", {})
    sweeps.wake_due_deliveries()
    assert len(woken) == 3
