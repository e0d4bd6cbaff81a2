import itertools
import json

import pytest

from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.samples import (
    INTEGER,
    TEXT,
    accepts,
    array,
    body,
    call,
    openapi,
    operation,
    record,
    ref,
    reply,
    returning,
    sent,
)


def taking(schema, **schemas):
    return operation("post", requestBody=body(schema), schemas=schemas)


def field(schema, **schemas):
    return taking(record(a=schema), **schemas).input_schema["properties"]["a"]


@pytest.mark.parametrize(
    ("declared", "written"),
    [
        (
            TEXT | {"enum": ["A"], "nullable": True},
            {"type": ["string", "null"], "enum": ["A", None]},
        ),
        ({"anyOf": [TEXT, {"type": "null"}]}, {"type": ["string", "null"]}),
        ({"const": 3}, {"type": "integer", "enum": [3]}),
        (TEXT | {"enum": [1, True]}, TEXT | {"enum": ["1", "true"]}),
        (INTEGER | {"minimum": 0, "exclusiveMinimum": True}, INTEGER | {"exclusiveMinimum": 0}),
        (INTEGER | {"format": "int64", "maximum": 2**63, "default": "x"}, INTEGER),
        (TEXT | {"format": "password", "example": "a", "xml": {}}, TEXT | {"x-sensitive": True}),
        ({"type": "array"}, array({})),
        (TEXT | {"enum": [f"zone-{n}" for n in range(400)]}, TEXT),
    ],
)
def test_keywords_are_translated(declared, written):
    assert field(declared) == written


@pytest.mark.parametrize("pattern", ["^AC[0-9a-fA-F]{32}$", r"^(?:a|b)+\.\d{1,3}[-_a-z]*$"])
def test_a_pattern_that_every_client_reads_is_kept(pattern):
    assert field(TEXT | {"pattern": pattern})["pattern"] == pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"\Aa\z",
        "(?i)a",
        r"\p{L}",
        r"a\_b",
        r"[\w-.]",
        "a{",
        "(a",
        "a++",
        "[z-a]",
        "/^a$/i",
        "(?=a)",
    ],
)
def test_a_pattern_that_some_client_refuses_is_dropped(pattern):
    assert field(TEXT | {"pattern": pattern}) == TEXT


def test_references_are_followed_through_chains_and_to_any_pointer():
    pointer = {"$ref": "#/paths/~1a~1%7Bid%7D/get/parameters/0/schema"}
    paths = {
        "/a/{id}": {"get": {"parameters": [{"name": "id", "in": "path", "schema": ref("A")}]}},
        "/b": {"post": {"requestBody": body(record(n=pointer | {"description": "Mine."}))}},
    }
    tool = read_document(openapi(paths, {"A": ref("B"), "B": INTEGER})).operations[1]
    assert tool.input_schema["properties"] == {"n": INTEGER | {"description": "Mine."}}


def test_a_cycle_is_cut_but_still_accepts_any_depth():
    tool = taking(ref("Node"), Node=record(name=TEXT, children=array(ref("Node"))))
    tree = {"name": "leaf"}
    for _ in range(10):
        tree = {"name": "branch", "children": [tree]}
    assert "$ref" not in json.dumps(tool.input_schema)
    assert json.loads(sent(tool, tree).body) == tree
    assert not accepts(tool.input_schema, {"children": [{"name": 1}]})


@pytest.mark.parametrize("order", list(itertools.permutations(["Pet", "Cat", "Dog"])))
def test_subtypes_that_include_their_own_union_have_the_right_fields(order):
    schemas = {
        "Pet": record(name=TEXT) | {"oneOf": [ref("Cat"), ref("Dog")]},
        "Cat": {"allOf": [ref("Pet"), record(lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet"), record(tricks=INTEGER)]},
    }
    paths = {f"/{name}": {"post": {"requestBody": body(ref(name))}} for name in order}
    tools = read_document(openapi(paths, schemas)).operations
    assert {each.identity: set(each.input_schema["properties"]) for each in tools} == {
        "POST /Pet": {"name", "lives", "tricks"},
        "POST /Cat": {"name", "lives"},
        "POST /Dog": {"name", "tricks"},
    }


def test_unions_of_each_other_are_read_once():
    names = [f"S{n}" for n in range(30)]
    schemas = {name: {"oneOf": [*map(ref, names), record(**{name: TEXT})]} for name in names}
    assert list(taking(ref("S0"), **schemas).input_schema["properties"]) == names


def test_a_choice_of_bodies_becomes_one_plain_object():
    card = record(kind={"const": "card"}, number=TEXT) | {"required": ["kind", "number"]}
    cash = record(kind={"const": "cash"}) | {"required": ["kind"]}
    schema = taking({"oneOf": [card, cash]}).input_schema
    assert schema.keys() == {"type", "properties", "required", "additionalProperties"}
    assert accepts(schema, {"kind": "cash"}) and accepts(schema, {"kind": "card", "number": "1"})
    assert not accepts(schema, {"kind": "gold"}) and not accepts(schema, {})


def test_read_only_and_omitted_fields_are_not_sent():
    thing = record(id=TEXT | {"readOnly": True}, name=TEXT, size=INTEGER | {"default": 3})
    tool = taking(thing | {"required": ["id", "name"]})
    assert list(tool.input_schema["properties"]) == ["name", "size"]
    assert json.loads(sent(tool, {"name": "a"}).body) == {"name": "a"}


def test_a_huge_schema_keeps_every_argument_and_loses_only_detail():
    wordy = TEXT | {"description": "Long words. " * 100}
    part = record(**{f"detail_{n}": wordy for n in range(50)})
    schema = taking(record(**{f"part_{n}": ref("Part") for n in range(50)}), Part=part).input_schema
    assert len(json.dumps(schema, separators=(",", ":"))) <= 12_000
    assert len(schema["properties"]) == 50
    assert not accepts(schema, {"part_0": {"detail_0": 1}})
    assert accepts(schema, {"part_49": {"detail_0": "a"}})


@pytest.mark.parametrize("answer", [{"name": None, "extra": 1}, {"name": 5}, ["a"], "text", None])
def test_a_reply_that_strays_from_its_document_fits_the_output_schema(answer):
    tool = operation(responses=returning(record(name=TEXT) | {"required": ["name"]}))
    assert "name" in tool.output_schema["properties"]
    assert accepts(tool.output_schema, call(tool, {}, reply(answer))[0].data)


def test_a_part_that_is_cut_short_is_sensitive_if_a_field_inside_it_is():
    node = record(pin={"type": "string", "format": "password"}, next=ref("Node"))
    written = field(ref("Node"), Node=node)
    assert "x-sensitive" not in written
    cut = written["properties"]["next"]["properties"]["next"]
    assert cut == {"type": "object", "x-sensitive": True}
    plain = field(ref("Node"), Node=record(name=TEXT, next=ref("Node")))
    assert "x-sensitive" not in str(plain)
