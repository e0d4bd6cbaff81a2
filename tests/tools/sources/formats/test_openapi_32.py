from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.samples import (
    BASE,
    TEXT,
    array,
    body,
    openapi,
    operation,
    parameter,
    record,
    sent,
)

FORM = "application/x-www-form-urlencoded"


def test_a_query_operation_is_a_read_with_a_body():
    tool = operation("query", requestBody=body(record(text=TEXT)))
    request = sent(tool, {"text": "a"})
    assert (tool.access, request.method, request.body) == ("read", "QUERY", b'{"text":"a"}')


def test_everything_in_a_document_is_a_tool_or_is_reported():
    item = {
        "post": {"callbacks": {"done": {}}, "parameters": [parameter("a", location="matrix")]},
        "put": {"parameters": [parameter("a", location="matrix", required=True)]},
        "link": {"responses": {}},
        "additionalOperations": {name: {} for name in ("COPY", "Move", "CONNECT", "TRACE", "A B")},
    }
    document = read_document(openapi({"/a": item}, openapi="3.2.0", **{"x-webhooks": {"w": {}}}))
    assert {(sent(each, {}).method, each.access) for each in document.operations} == {
        ("POST", "write"),
        ("COPY", "write"),
    }
    assert {each.operation for each in document.skipped} == {
        *(f"{method} /a" for method in ("PUT", "link", "Move", "CONNECT", "TRACE", "A B")),
        "callback done of POST /a",
        "parameter a of POST /a",
        "webhook w",
    }


@pytest.mark.parametrize(
    ("media_type", "schema", "arguments", "query"),
    [
        (FORM, record(a=TEXT, b=array(TEXT)), {"a": "x&y", "b": ["1", "2"]}, "a=x%26y&b=1&b=2"),
        (FORM, {"type": "object"}, {"q": {"a": 1}}, "a=1"),
        ("application/json", record(a=TEXT), {"q": {"a": "&"}}, "%7B%22a%22%3A%22%26%22%7D"),
        ("application/jsonpath", TEXT, {"q": "$.a[1]&b"}, "%24.a%5B1%5D%26b"),
    ],
)
def test_a_querystring_parameter_is_the_whole_query(media_type, schema, arguments, query):
    whole = {"name": "q", "in": "querystring", "content": {media_type: {"schema": schema}}}
    assert sent(operation(parameters=[whole]), arguments).url == f"{BASE}/things?{query}"


def test_a_media_type_may_be_a_reference():
    content = {"application/json": {"$ref": "#/components/mediaTypes/Thing"}}
    paths = {"/a": {"post": {"requestBody": {"content": content}}}}
    components = {"mediaTypes": {"Thing": {"schema": record(a=TEXT)}}}
    (tool,) = read_document(openapi(paths, components=components)).operations
    assert sent(tool, {"a": "b"}).body == b'{"a":"b"}'


RESERVED = operation(
    path="/things/{id}/parts",
    parameters=[
        parameter("id", location="path", allowReserved=True),
        parameter("p", allowReserved=True),
    ],
)


def test_reserved_characters_are_left_as_they_are_where_allowed():
    request = sent(RESERVED, {"id": "a+b,c", "p": "/a:b,c%2F 5%"})
    assert request.url == f"{BASE}/things/a+b,c/parts?p=/a:b,c%2F%205%25"


@given(st.text("/?#&=;+%26.[] \\a", min_size=1))
def test_a_reserved_value_still_stays_in_its_place(value):
    address = urlsplit(str(httpx2.URL(sent(RESERVED, {"id": f"x{value}", "p": value}).url)))
    assert (address.path.count("/"), address.fragment) == (4, "")
    assert [name for name, _value in parse_qsl(address.query.replace(";", "&"))] == ["p"]
