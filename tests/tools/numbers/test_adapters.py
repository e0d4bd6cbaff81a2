from decimal import Decimal

import pytest

from relayport.sdk import InvalidArguments
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import switch_tools
from tests.fixtures.calls import TESTER, Connector
from tests.platform.sdk.desk import OURS
from tests.platform.sdk.desk.models import Comment
from tests.tools.numbers.wire import AMOUNT, NEIGHBOUR, SERIAL, call


@pytest.fixture
def caller(desk, settings):
    settings.RELAYPORT_TOOLSETS = ["tests.tools.numbers.tools"]
    switch_tools(TESTER, [desk.tenant], registry.python_tools(), enabled=True)
    return desk


def test_a_model_tool_stores_finds_and_keeps_long_numbers(caller):
    acme = Connector("acme", caller.token, "rest")
    numbers = f'"amount":{AMOUNT},"details":{{"all":[{AMOUNT},{SERIAL},0.5]}}'
    made = call(acme, "sums.create", f'{{"ticket":{OURS},"name":"a",{numbers}}}')
    record = {
        "id": made["id"],
        "amount": Decimal(AMOUNT),
        "details": {"all": [Decimal(AMOUNT), SERIAL, Decimal("0.5")]},
    }
    assert made["record"] == record
    assert Comment.objects.get().amount == Decimal(AMOUNT)
    assert call(acme, "sums.update", f'{{"id":"{made["id"]}","name":"b"}}')["record"] == record
    assert call(acme, "sums.get", f'{{"id":"{made["id"]}"}}') == record
    assert call(acme, "sums.search", f'{{"amount":"{AMOUNT}"}}')["items"] == [record]
    assert call(acme, "sums.search", f'{{"amount":{NEIGHBOUR}}}')["items"] == []


def test_a_viewset_gets_the_amount_as_it_was_sent(caller):
    acme = Connector("acme", caller.token, "rest")
    quoted = call(acme, "sums.quote_create", f'{{"amount":{AMOUNT}}}')
    assert quoted["record"] == {"amount": Decimal(AMOUNT)}
    for arguments in ({"amount": 1e39}, {"amount": "1e1000000"}, {"amount": 1, "rounded": 1e30}):
        with pytest.raises(InvalidArguments):
            caller.call("sums.quote_create", arguments)
