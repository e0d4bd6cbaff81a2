import json
from decimal import Decimal

import pytest

from relayport_tools.sources.importing.changes import edit_tool
from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.fetching import Fetched
from relayport_tools.sources.importing.imports import import_source
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import answer
from tests.tools.numbers.wire import AMOUNT, SERIAL, call, exactly
from tests.tools.sources.formats.samples import (
    INTEGER,
    array,
    body,
    openapi,
    parameter,
    record,
    returning,
)
from tests.tools.sources.shop import connect

NUMBERS = f'{{"amount":{AMOUNT},"serial":{SERIAL}}}'
JSON = {"Content-Type": "application/json"}
PAYMENT = record(amount={"type": "number", "maximum": "MOST"}, serial=INTEGER)


@pytest.fixture
def imported(acme, receiver, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]

    def only_tool_of(document):
        content = document.replace(b'"MOST"', AMOUNT.encode())
        source = import_source(TESTER, "bank", Fetched(content), Choices(include=["*"])).source
        connect(acme, source, receiver.url, fixed_arguments={})
        return source.tools.get()

    return only_tool_of


def test_an_openapi_body_and_reply(acme, receiver, imported):
    post = {"requestBody": body(PAYMENT), "responses": returning(PAYMENT)}
    tool = imported(openapi({"/payments": {"post": post}}))
    receiver.default = answer(201, NUMBERS.encode(), JSON)
    assert call(acme, tool.name, NUMBERS, "k")["result"] == exactly(NUMBERS)
    assert exactly(receiver.requests[0].body) == exactly(NUMBERS)


def test_an_openapi_query_and_a_trimmed_reply(acme, receiver, imported):
    asked = [parameter(name, {"type": "number"}) for name in ("amount", "serial", "big", "small")]
    tool = imported(openapi({"/rate": {"get": {"parameters": asked}}}))
    edit_tool(TESTER, tool, trim="{most: max([amount, `1`]), serial: serial}")
    receiver.default = answer(200, NUMBERS.encode(), JSON)
    result = call(acme, tool.name, NUMBERS[:-1] + ',"big":1e23,"small":1e-7}')
    assert result == {"most": Decimal(AMOUNT), "serial": SERIAL}
    query = f"amount={AMOUNT}&serial={SERIAL}&big={10**23}&small=0.0000001"
    assert receiver.requests[0].path.endswith(query)


def test_a_long_page_token_leads_to_the_next_page(acme, receiver, imported):
    listed = returning(record(items=array(PAYMENT), next_cursor=INTEGER))
    get = {"parameters": [parameter("cursor")], "responses": listed}
    tool = imported(openapi({"/payments": {"get": get}}))
    page = f'{{"items":[{NUMBERS}],"next_cursor":{SERIAL}}}'
    receiver.script = [answer(200, page.encode(), JSON), answer(200, b'{"items":[]}', JSON)]
    first = call(acme, tool.name, '{"limit":1}')
    assert first["items"] == [exactly(NUMBERS)]
    call(acme, tool.name, json.dumps({"cursor": first["next_cursor"]}))
    assert receiver.requests[1].path.endswith(f"cursor={SERIAL}")


def test_graphql_variables_and_data(acme, receiver, imported):
    tool = imported(
        b"scalar BigInt\ntype Paid { amount: Float serial: BigInt }\n"
        b"type Query { quote(amount: Float, serial: BigInt): Paid }"
    )
    receiver.default = answer(200, b'{"data":{"quote":%s}}' % NUMBERS.encode(), JSON)
    assert call(acme, tool.name, NUMBERS) == exactly(NUMBERS)
    assert exactly(receiver.requests[0].body)["variables"] == exactly(NUMBERS)


@pytest.mark.parametrize("streams", [False, True])
def test_mcp_arguments_and_structured_content(acme, receiver, imported, streams):
    listing = {"tools": [{"name": "pay", "inputSchema": record(amount={}, serial=INTEGER)}]}
    server = {"name": "bank", "version": "1"}
    results = {
        "initialize": json.dumps(
            {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
        ),
        "tools/list": json.dumps(listing),
        "tools/call": f'{{"content":[],"structuredContent":{NUMBERS}}}',
    }

    def respond(handler):
        message = json.loads(handler.received.body or "{}")
        if message.get("method") not in results:
            return answer(202 if "method" in message and "id" not in message else 400)(handler)
        result = results[message["method"]]
        text = f'{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},"result":{result}}}'
        if streams:
            events = f"event: message\ndata: {text}\n\n".encode()
            return answer(200, events, {"Content-Type": "text/event-stream"})(handler)
        return answer(200, text.encode(), JSON)(handler)

    receiver.default = respond
    tool = imported(json.dumps(listing | {"serverInfo": server}).encode())
    assert call(acme, tool.name, NUMBERS, "k")["result"] == exactly(NUMBERS)
    [sent] = [each.body for each in receiver.requests if b"tools/call" in each.body]
    assert exactly(sent)["params"]["arguments"] == exactly(NUMBERS)
