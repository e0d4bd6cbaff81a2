"""An id names one event. Another event under it is refused, never dropped."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import pytest
from django.db import transaction

from relayport import sdk
from relayport_events.models import Delivery, Event
from tests.fixtures.calls import Connector, in_thread, make_connector


@pytest.fixture
def post(shop, hook):
    system = Connector("shop", "", tenant=shop).with_token(scopes=["events"])

    def send(data, type="parcels.sent", id="p-1"):
        return system.send("events", f'{{"id": "{id}", "type": "{type}", "data": {data}}}'.encode())

    return send


def test_only_a_true_repeat_is_accepted(post):
    assert post('{"a": 1, "b": {"c": [2.5, "é"], "d": null}}').status_code == 202
    assert post('{"b": {"d": null, "c": [25e-1, "\\u00e9"]}, "a": 1.0}').status_code == 202
    for refused in (
        post('{"a": 1, "b": {"c": [2.5, "é"], "d": null}}', "parcels.lost"),
        post('{"a": true, "b": {"c": [2.5, "é"], "d": null}}'),
        post('{"a": 1, "b": {"c": ["é", 2.5], "d": null}}'),
        post('{"a": 1, "b": {"c": [2.5, "é"]}}'),
    ):
        error = refused.json()["error"]
        assert (refused.status_code, error["code"]) == (409, "conflict")
        assert "p-1" in error["message"]
    assert (Event.objects.get().data["a"], Delivery.objects.count()) == (1, 1)


def test_numbers_reach_the_receiver_exactly_and_tell_events_apart(post, receiver, work):
    data = '{"iccid": 89860012345678901234, "amount": 99999999999999.99}'
    assert [post(data).status_code for _ in range(2)] == [202, 202]
    assert post(data.replace("34,", "35,")).status_code == 409
    assert post(data.replace(".99", ".98")).status_code == 409
    work()
    exact = {"iccid": 89860012345678901234, "amount": Decimal("99999999999999.99")}
    [sent] = receiver.requests
    assert json.loads(sent.body, parse_float=Decimal)["data"] == Event.objects.get().data == exact


@pytest.mark.django_db(transaction=True)
def test_of_events_that_race_for_an_id_one_wins_and_the_others_are_told(post):
    with ThreadPoolExecutor(6) as pool:
        for id in ("r-1", "r-2", "r-3"):
            sent = [
                (n % 2, in_thread(pool, partial(post, f'{{"n": {n % 2}}}', id=id)))
                for n in range(6)
            ]
            answers = [(n, future.result().status_code) for n, future in sent]
            winner = Event.objects.get(public_id=id).data["n"]
            assert set(answers) == {(winner, 202), (1 - winner, 409)}


def test_code_that_catches_the_conflict_keeps_its_transaction(shop):
    with transaction.atomic():
        sdk.emit(shop, "parcels.sent", {"n": 1}, id="p-1")
        with pytest.raises(sdk.Conflict):
            sdk.emit(shop, "parcels.sent", {"n": 2}, id="p-1")
        sdk.emit(shop, "parcels.sent", {"n": 2}, id="p-2")
    assert Event.objects.count() == 2


def test_a_write_whose_event_clashes_is_undone(db, settings):
    settings.RELAYPORT_TOOLSETS = [*settings.RELAYPORT_TOOLSETS, "tests.toolsets.emitters"]
    acme = make_connector("acme")
    outcomes = [
        acme.call("emitters.count", {"numbers": numbers}).outcome
        for numbers in ([1, 2], [1, 1], [1], [2])
    ]
    assert outcomes == ["conflict", "ok", "ok", "conflict"]
    assert (acme.on_hand(), Event.objects.get().data) == (1002, {"n": 1})
