"""Arguments are read as meant, and long ids leave as text."""

import json
from datetime import date, timedelta
from decimal import Decimal
from types import SimpleNamespace
from typing import Any, Literal

import pytest
from pydantic import BaseModel

from relayport.sdk import Call
from relayport_tenants.base.errors import SchemaViolation
from relayport_tools.authoring.arguments.validation import schema_validator
from relayport_tools.authoring.functions import tool_from_function

LONG = 1234567890123456789


class Line(BaseModel):
    id: int = 0
    tags: list[str] = []
    note: str = "none"
    due: date | None = None
    price: Decimal = Decimal(0)
    wait: timedelta | None = None


def order(
    call: Call,
    line: Line | None = None,
    lines: list[Line] | None = None,
    by_name: dict[str, Line] | None = None,
    extra: dict[str, Any] | None = None,
    either: str | list[str] = "none",
    note: str = "none",
    count: int = 1,
    state: Literal["open", "shut"] = "open",
    wait: timedelta | None = None,
) -> dict:
    return {}


TOOL = tool_from_function(order, "orders.place", "write")
VALIDATORS = pytest.mark.parametrize(
    "validate", [TOOL.validate, schema_validator(TOOL.input_schema)], ids=["python", "imported"]
)


@VALIDATORS
@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({"line": '{"id": "7"}'}, {"line": {"id": 7}}),
        ({"lines": json.dumps(['{"tags": "[\\"a\\"]"}'])}, {"lines": [{"tags": ["a"]}]}),
        ({"by_name": {"a": ' {"due": "", "id": ""}'}}, {"by_name": {"a": {}}}),
        ({"line": {"id": str(LONG)}}, {"line": {"id": LONG}}),
        ({"line": {"id": str(LONG * 100)}}, {"line": {"id": LONG * 100}}),
        (
            {"line": '{"price": 1.00000000000000001}'},
            {"line": {"price": Decimal("1.00000000000000001")}},
        ),
        ({"count": "", "state": "", "lines": "", "line": "", "wait": ""}, {}),
        ({"line": {"due": ""}}, {"line": {}}),
        ({"count": None}, {}),
    ],
)
def test_arguments_are_read_as_meant(validate, sent, meant):
    assert validate(sent) == validate(meant)


@VALIDATORS
@pytest.mark.parametrize("text", ["", '{"a": 1}', "[1]"])
def test_text_stays_text_while_its_neighbours_are_converted(validate, text):
    valid = validate({"note": text, "either": text, "extra": {"a": text}, "count": "2"})
    assert (valid["note"], valid["either"], valid["extra"]) == (text, text, {"a": text})


@VALIDATORS
@pytest.mark.parametrize(
    ("sent", "named"),
    [
        ({"line": '{"id": 1'}, "line: Send an object"),
        ({"line": "[]"}, "line: Send an object"),
        ({"extra": '{"a":' * 64 + "1" + "}" * 64}, "extra: .* 64 levels"),
        ({"lines": "[" * 100_000}, "lines: .* 64 levels"),
        ({"extra": '{"a": "\\u0000"}'}, "NUL"),
        ({"extra": '{"a": 1e999}'}, "308 digits"),
        ({"lines": [""]}, "lines.0"),
    ],
)
def test_text_that_cannot_be_read_is_refused(validate, sent, named):
    with pytest.raises(SchemaViolation) as refusal:
        validate(sent)
    assert refusal.match(named)


def test_a_required_argument_is_not_left_out_for_being_empty():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    with pytest.raises(SchemaViolation, match=r"n: .*integer"):
        schema_validator(schema)({"n": ""})


def test_a_null_is_kept_wherever_it_is_admitted():
    fields = {"due": {"type": ["string", "null"]}, "n": {"type": "integer"}}
    rows = {"type": "array", "items": {"type": "object", "properties": fields}}
    validate = schema_validator({"type": "object", "properties": fields | {"rows": rows}})
    sent = {"due": None, "n": None}
    assert validate(sent | {"rows": [sent]}) == {"due": None, "rows": [{"due": None}]}
    assert TOOL.validate({"line": {"due": None, "id": "1"}})["line"].model_fields_set == {
        "due",
        "id",
    }


@pytest.mark.parametrize("text", ["2:15", "02:15", "135", 135, "P1M", "1 day, 2:15", "soon"])
def test_a_duration_that_could_be_misread_is_refused_with_its_format(text):
    for arguments in ({"wait": text}, {"lines": json.dumps([{"wait": text}])}):
        with pytest.raises(SchemaViolation, match=r"wait: .*PT2H15M"):
            TOOL.validate(arguments)


@pytest.mark.parametrize("text", ["PT2H15M", "PT135M", "02:15:00"])
def test_a_clear_duration_is_taken(text):
    assert TOOL.validate({"wait": text})["wait"] == timedelta(minutes=135)


def test_a_python_tools_long_id_is_text_unless_it_is_declared_a_number():
    class Found(BaseModel):
        id: int
        more: dict

    def find(call: Call) -> Found:
        return Found(id=LONG, more={"tagIds": [LONG, 2**53 - 1], "paid": LONG})

    result = tool_from_function(find, "orders.find", "read").invoke(SimpleNamespace(), {})
    assert result == {"id": LONG, "more": {"tagIds": [str(LONG), 2**53 - 1], "paid": LONG}}
