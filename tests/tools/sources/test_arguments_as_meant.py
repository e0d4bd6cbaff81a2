"""What an AI sends loosely reaches an upstream as meant, and its secrets reach no log."""

import json

import pytest

from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.fetching import Fetched
from relayport_tools.sources.importing.imports import import_source
from tests.fixtures.calls import TESTER
from tests.fixtures.portable_rules import faults_in
from tests.tools.sources.formats.samples import INTEGER, TEXT, array, body, openapi, record
from tests.tools.sources.shop import connect, data

LONG = 1234567890123456789
ORDER = record(
    customer_id=INTEGER,
    size={"type": "integer", "enum": [1, 2], "nullable": True},
    due={"type": "string", "format": "date"},
    tags=array({}),
    login=record(user=TEXT, word={"type": "string", "format": "password"}),
    settings=array(record(name=TEXT, value=TEXT)),
)


@pytest.fixture
def tool(acme, receiver, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    content = openapi({"/baskets": {"post": {"requestBody": body(ORDER)}}})
    source = import_source(TESTER, "shop", Fetched(content), Choices(include=["*"])).source
    connect(acme, source, receiver.url, fixed_arguments={})
    return source.tools.get().name


def test_every_published_schema_is_portable(acme, tool):
    listed = acme.rpc("tools/list").json()["result"]["tools"]
    assert tool in [each["name"] for each in listed]
    for each in (*listed, *acme.manifest()["tools"]):
        assert faults_in(each["inputSchema"]) == []
    post = acme.send("openapi.json", method="GET").json()["paths"][f"/tools/{tool}"]["post"]
    assert faults_in(post["requestBody"]["content"]["application/json"]["schema"]) == []
    assert acme.call(tool, {"size": 3}, key="k").code == "invalid_arguments"


def test_a_long_id_comes_back_as_text_and_works_when_sent_again(acme, receiver, tool):
    receiver.default = data({"id": LONG, "customer_id": LONG, "amount": LONG}, 201)
    written = acme.call(tool, {"due": "", "size": None, "tags": '["a"]'}, key="k")
    assert written["id"] == str(LONG)
    assert written["result"] == {"id": str(LONG), "customer_id": str(LONG), "amount": LONG}

    acme.call(tool, {"customer_id": written["result"]["customer_id"]}, key="l")
    sent = [request.json() for request in receiver.requests]
    assert sent == [{"size": None, "tags": ["a"]}, {"customer_id": LONG}]


def test_secrets_inside_json_text_stay_out_of_the_log(acme, receiver, tool):
    receiver.default = data({"id": 1, "echo": "tulip-garden and maple-syrup"}, 201)
    login = json.dumps({"user": "ann", "word": "tulip-garden"})
    settings = json.dumps([{"name": "password", "value": "maple-syrup"}])
    assert acme.call(tool, {"login": login, "settings": settings}, key="k")["ok"]
    assert acme.call(tool, {"login": login[:-1]}, key="l").code == "invalid_arguments"

    assert receiver.requests[0].json()["login"]["word"] == "tulip-garden"
    logged = str(list(AuditEntry.objects.filter(tool=tool).values()))
    assert "ann" in logged and "tulip" not in logged and "maple" not in logged
