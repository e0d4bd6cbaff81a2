"""Published input schemas keep to what every AI client takes, and refuse no less for it."""

from datetime import timedelta
from enum import IntEnum
from typing import Annotated, Any, Literal

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from relayport.sdk import Call
from relayport_tenants.base.errors import SchemaViolation
from relayport_tools.authoring.functions import tool_from_function
from relayport_tools.authoring.portable import portable
from relayport_tools.catalogue.manifest import manifest_entry
from relayport_tools.manifests.versioning import compare_tools
from relayport_tools.selftest import arguments, catalogue
from tests.fixtures.portable_rules import faults_in


class Size(IntEnum):
    SMALL = 1
    LARGE = 2


class Card(BaseModel):
    kind: Literal["card"]
    digits: int | None


class Cash(BaseModel):
    kind: Literal["cash"]


def awkward(
    call: Call,
    payment: Annotated[Card | Cash, Field(discriminator="kind")] | None = None,
    key: int | str = 1,
    size: Size = Size.SMALL,
    mood: Literal["", "glad"] = "",
    mixed: Literal[0, "all"] | list[int] = 0,
    point: tuple[int, str] | None = None,
    rows: list[Any] | None = None,
    by_size: dict[Size, Any] | None = None,
    anything: Any = None,
    wait: timedelta | None = None,
) -> dict:
    return {}


TOOL = tool_from_function(awkward, "tasks.awkward", "read")


def changes(old, new):
    before, after = ([{"name": "a.b", "access": "read", "inputSchema": s}] for s in (old, new))
    return [change.message for change in compare_tools(before, after) if change.breaking]


def test_a_python_tool_is_published_by_the_rules():
    published = manifest_entry(TOOL)["inputSchema"]
    assert faults_in(TOOL.input_schema)
    assert faults_in(published) == []
    assert changes(TOOL.input_schema, published) == []
    assert "PT2H15M" in published["properties"]["wait"]["description"]


def test_choices_that_leave_the_enum_are_described_and_still_enforced():
    size = TOOL.published_schema["properties"]["size"]
    assert size == {"type": "integer", "default": 1, "description": "Allowed values: [1,2]."}
    with pytest.raises(SchemaViolation, match="size"):
        TOOL.validate({"size": 3})


def test_the_diff_still_sees_a_described_choice_go():
    old, new = (portable(taking({"type": "integer", "enum": each})) for each in ([1, 2], [1]))
    assert changes(old, new) == ["a.b: argument a no longer accepts 2"]
    assert changes(new, old) == []


def test_the_self_test_makes_up_arguments_from_described_choices():
    schema = taking({"type": ["integer", "null"], "enum": [5, 6, None]}) | {"required": ["a"]}
    entry = {"inputSchema": portable(schema)}
    assert arguments.valid(catalogue.PublishedTool("a.b", entry, {}, read_only=True), {}) == {
        "a": 5
    }


def taking(schema):
    return {"type": "object", "properties": {"a": schema}, "additionalProperties": False}


SCALARS = st.sampled_from([None, True, 0, 1, 2.5, "", "a", "b"])
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
TYPED = {"type": TYPES | st.lists(TYPES, min_size=1, max_size=3, unique=True)}
LEAVES = st.fixed_dictionaries(
    {}, optional=TYPED | {"minimum": st.just(1), "maxLength": st.just(3)}
) | st.lists(SCALARS, min_size=1, max_size=3, unique=True).map(lambda values: {"enum": values})
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.fixed_dictionaries(
            {"type": st.sampled_from(["array", ["array", "null"]]), "items": inner}
        ),
        inner.map(taking),
        inner.map(lambda each: {"type": ["object", "null"], "additionalProperties": each}),
        st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=2)}),
        st.tuples(inner, inner).map(
            lambda pair: {"type": "object", "anyOf": [taking(each) for each in pair]}
        ),
    ),
    max_leaves=4,
)
FLAT = SCALARS | st.lists(SCALARS, max_size=2)
VALUES = FLAT | st.lists(FLAT, max_size=2) | st.fixed_dictionaries({"a": FLAT})


@given(schema=SCHEMAS.map(taking), values=st.lists(VALUES, max_size=8))
def test_any_schema_becomes_portable_and_takes_what_it_took(schema, values):
    published = portable(schema)
    assert faults_in(published) == []
    assert changes(schema, published) == []
    exact, shown = map(jsonschema_rs.validator_for, (schema, published))
    for value in values:
        assert shown.is_valid({"a": value}) or not exact.is_valid({"a": value})
