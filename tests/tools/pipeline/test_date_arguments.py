from datetime import UTC, date, datetime

import pytest
from pydantic import BaseModel, TypeAdapter

from relayport_tenants.base.errors import SchemaViolation
from relayport_tools.authoring.arguments.validation import model_validator
from relayport_tools.authoring.schemas import schema_of


class Visit(BaseModel):
    at: datetime


class Arguments(BaseModel):
    since: datetime | None = None
    visits: list[Visit] = []
    day_or_code: date | str = ""


validate = model_validator(Arguments, schema_of(TypeAdapter(Arguments), "validation"))


@pytest.mark.parametrize("text", ["20261201", "2026", "-5.5"])
def test_digits_are_not_read_as_seconds_since_1970(text):
    with pytest.raises(SchemaViolation, match="since: "):
        validate({"since": text})
    with pytest.raises(SchemaViolation, match=r"visits\.0\.at: "):
        validate({"visits": [{"at": text}]})


def test_a_time_is_read_and_digits_pass_where_any_text_may():
    valid = validate({"since": "2026-12-01T00:00:00Z", "day_or_code": "2026"})
    assert (valid["since"], valid["day_or_code"]) == (datetime(2026, 12, 1, tzinfo=UTC), "2026")
