import json
import uuid

import pytest

from relayport_tools.sources.calling.idempotency_fields import with_keys
from relayport_tools.sources.importing.changes import update_source
from relayport_tools.sources.importing.inferences import inferred
from relayport_tools.sources.models import SourceTool
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import hang_up
from tests.tools.sources.formats.built import built
from tests.tools.sources.formats.samples import TEXT, array, body, operation, record
from tests.tools.sources.shop import connect, data, import_shop

KEY = uuid.UUID("700d4f6a-2ddf-4b30-b679-d08b53ab6df1")


def needing(**fields):
    return record(**fields) | {"required": list(fields)}


PAYMENT = needing(idempotency_key=TEXT | {"maxLength": 45}, note=TEXT)
PATHS = {"/payments": {"post": {"requestBody": body(PAYMENT)}}}


def filled(schema, arguments, **fields):
    tool = built(operation("post", requestBody=body(schema), **fields))
    run = tool.run
    return tool, with_keys(run.operation, run.key_fields, tool.validate(arguments), KEY)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("idempotencyKey", TEXT | {"maxLength": 40}, str(KEY)),
        ("Idempotency-Key", TEXT | {"format": "uuid"}, str(KEY)),
        ("idempotency_token", TEXT | {"pattern": "^[a-z0-9]+$"}, KEY.hex),
        ("idempotence_key", TEXT | {"maxLength": 20, "nullable": True}, KEY.hex[:20]),
    ],
)
def test_a_nested_key_is_hidden_and_made_to_fit(name, field, value):
    tool, arguments = filled(needing(order=needing(**{name: field})), {"order": {}})
    assert arguments == {"order": {name: value}}
    assert name not in json.dumps(tool.input_schema)
    assert tool.resend_seconds == 300


def test_each_record_of_a_batch_has_a_key_of_its_own():
    schema = record(rows=array(PAYMENT), by={"additionalProperties": PAYMENT})
    row = {"note": "a"}
    _tool, arguments = filled(schema, {"rows": [row, row], "by": {"x": row, "y": row}})
    rows = [*arguments["rows"], *arguments["by"].values()]
    assert len({each["idempotency_key"] for each in rows}) == 4


def test_a_tool_that_may_send_no_key_is_not_resent():
    tool, arguments = filled(record(payment=PAYMENT), {})
    assert (arguments, tool.resend_seconds) == ({}, 0)


def test_a_key_that_names_an_earlier_write_is_the_callers_to_give():
    given = {"idempotency_key": "earlier", "note": "a"}
    tool, arguments = filled(PAYMENT, given, operationId="CancelPaymentByIdempotencyKey")
    assert (arguments, tool.resend_seconds) == (given, 0)
    assert "idempotency_key" in tool.input_schema["required"]


@pytest.fixture
def source(db, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    return import_shop(PATHS).source


@pytest.fixture
def upstream(acme, source, receiver):
    connect(acme, source, receiver.url, fixed_arguments={})
    receiver.script, receiver.default = [hang_up], data({"id": "p1"})
    return receiver


def pay(connector, key, **arguments):
    return connector.call(SourceTool.objects.get().name, {"note": "a"} | arguments, key=key)


def keys_sent(upstream):
    return [json.loads(each.body)["idempotency_key"] for each in upstream.requests]


def test_a_write_is_resent_under_the_same_key_in_its_body(acme, source, upstream):
    facts = inferred(SourceTool.objects.get())
    assert (facts["idempotency_key"], facts["resend_seconds"]) == ("idempotency_key", 300)
    assert (pay(acme, "k").code, pay(acme, "k").outcome) == ("upstream_error", "ok")
    update_source(TESTER, source, idempotency_header="Idempotency-Key")
    pay(acme, "another")
    first, second, third = keys_sent(upstream)
    assert first == second != third == upstream.requests[2].headers["idempotency-key"]


def test_a_stored_tool_keeps_the_argument_as_optional_through_a_reimport(acme, source, upstream):
    stored = json.loads(SourceTool.objects.get().imported_json)
    del stored["hides_key_fields"]
    SourceTool.objects.update(imported_json=json.dumps(stored))
    import_shop(PATHS, complete=True, new_versions=True)
    update_source(TESTER, source, base_url="https://shop.example")  # so that it is read again

    for _attempt in range(2):
        pay(acme, "k", idempotency_key="mine")
    pay(acme, "another")
    first, second, third = keys_sent(upstream)
    assert (first, second, len(third)) == ("mine", "mine", 36)
