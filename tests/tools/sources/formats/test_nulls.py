import pytest

from relayport_tenants.base.errors import InvalidArguments
from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.built import body_for, built, request_for
from tests.tools.sources.formats.samples import (
    INTEGER,
    TEXT,
    array,
    body,
    operation,
    parameter,
    record,
)

PATCH = "application/merge-patch+json"
TASK = record(
    title=TEXT,
    due=TEXT | {"format": "date"},
    state=TEXT | {"enum": ["open"]},
    owner=record(name=TEXT),
    size={"oneOf": [INTEGER, record(days=INTEGER)]},
    labels={"type": "object", "additionalProperties": TEXT},
    steps=array(record(note=TEXT)),
) | {"required": ["title"]}


@pytest.mark.parametrize(
    "change",
    [
        {"due": None, "state": None, "owner": None, "size": None, "steps": None},
        {"owner": {"name": None}, "size": {"days": None}, "labels": {"old": None}},
    ],
)
def test_null_in_a_merge_patch_is_sent(change):
    content = {"application/json": {"schema": TASK}, f"{PATCH}; charset=utf-8": {"schema": TASK}}
    tool = operation("patch", requestBody={"content": content})
    assert body_for(tool, {"title": "a"} | change) == {"title": "a"} | change


def test_null_for_what_cannot_be_null_is_left_out_or_refused():
    tool = operation("patch", parameters=[parameter("q")], requestBody=body(TASK, PATCH))
    request = request_for(tool, {"q": None, "title": "a", "steps": [{"note": None}]})
    assert ("?" in request.url, request.body) == (False, b'{"title":"a","steps":[{}]}')
    with pytest.raises(InvalidArguments, match="title"):
        body_for(tool, {"title": None})


@pytest.mark.parametrize(
    "nullable",
    [
        TEXT | {"nullable": True},
        TEXT | {"x-nullable": True, "enum": ["a"]},
        {"type": ["string", "null"]},
        {"anyOf": [record(a=TEXT), {"type": "null"}]},
        {"oneOf": [TEXT | {"enum": ["a"]}, {"enum": [None]}]},
        {"allOf": [record(a=TEXT)], "nullable": True},
    ],
)
def test_null_for_a_nullable_field_is_sent_at_any_depth(nullable):
    row = record(due=nullable, note=TEXT)
    tool = operation("put", requestBody=body(record(due=nullable, note=TEXT, rows=array(row))))
    given = {"due": None, "note": None}
    assert body_for(tool, given | {"rows": [given]}) == {"due": None, "rows": [{"due": None}]}


def test_a_form_clears_a_field_by_sending_it_empty():
    form = body(record(due=TEXT | {"nullable": True}), "application/x-www-form-urlencoded")
    assert request_for(operation("post", requestBody=form), {"due": None}).body == b"due="


def test_null_for_a_graphql_input_is_kept():
    schema = b"""type Query { a: Int } input Task { due: String, rank: Int! = 1, next: Task }
    type Mutation { taskUpdate(input: Task!, note: String): Boolean }"""
    (tool,) = (each for each in read_document(schema).operations if each.access == "write")
    given = {"note": None, "input": {"due": None, "rank": None, "next": {"due": None}}}
    kept = {"note": None, "input": {"due": None, "next": {"due": None}}}
    assert built(tool).validate(given) == kept


def test_a_stored_choice_that_says_null_only_in_its_type_takes_null():
    tool = operation("put", requestBody=body(record(size=TEXT)))
    size = {"type": ["string", "integer", "null"], "anyOf": [TEXT, INTEGER]}
    stored = tool.model_copy(update={"input_schema": record(size=size)})
    assert body_for(stored, {"size": None}) == {"size": None}
