import email
import json
from urllib.parse import unquote

import httpx2
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from relayport_tenants.base import errors
from relayport_tools.sources.calling.exchanges import without_fixed
from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.messages import UnsuccessfulReply, UpstreamRequest, UpstreamResponse
from tests.tools.sources.formats.samples import (
    BASE,
    INTEGER,
    TEXT,
    array,
    body,
    call,
    openapi,
    operation,
    parameter,
    record,
    reply,
    sent,
)

FORM = "application/x-www-form-urlencoded"
LIST, OBJECT = ["a", "b,c"], {"x": 1, "y": True}


def schema_of(value):
    return {"type": {list: "array", dict: "object", str: "string"}[type(value)]}


@pytest.mark.parametrize(
    ("style", "explode", "value", "query"),
    [
        ("form", True, LIST, "p=a&p=b%2Cc"),
        ("form", False, LIST, "p=a,b%2Cc"),
        ("form", True, OBJECT, "x=1&y=true"),
        ("form", False, OBJECT, "p=x,1,y,true"),
        ("form", True, "a&b=c #", "p=a%26b%3Dc%20%23"),
        ("spaceDelimited", False, LIST, "p=a%20b%2Cc"),
        ("pipeDelimited", False, LIST, "p=a%7Cb%2Cc"),
        ("deepObject", True, {"eq": "x", "in": [{"n": 1}]}, "p[eq]=x&p[in][0][n]=1"),
    ],
)
def test_query_styles(style, explode, value, query):
    tool = operation(parameters=[parameter("p", schema_of(value), style=style, explode=explode)])
    assert sent(tool, {"p": value}).url == f"{BASE}/things?{query}"


@pytest.mark.parametrize(
    ("style", "explode", "value", "segment"),
    [
        ("simple", False, LIST, "a,b%2Cc"),
        ("simple", True, OBJECT, "x=1,y=true"),
        ("label", False, "a", ".a"),
        ("label", True, LIST, ".a.b%2Cc"),
        ("matrix", False, OBJECT, ";p=x,1,y,true"),
        ("matrix", True, LIST, ";p=a;p=b%2Cc"),
        ("matrix", True, OBJECT, ";x=1;y=true"),
    ],
)
def test_path_styles(style, explode, value, segment):
    declared = parameter("p", schema_of(value), "path", style=style, explode=explode)
    assert (
        sent(operation(path="/a/{p}", parameters=[declared]), {"p": value}).url
        == f"{BASE}/a/{segment}"
    )


def test_json_parameters_headers_and_cookies():
    tool = operation(
        parameters=[
            {"name": "f", "in": "query", "content": {"application/json": {"schema": record()}}},
            parameter("X-Tags", array(TEXT), "header"),
            parameter("theme", location="cookie"),
            parameter("version", {"enum": ["2026"]}, required=True),
        ]
    )
    request = sent(tool, {"f": {"a": 1}, "X-Tags": ["a", "b"], "theme": "a; b=c"})
    assert request.url == f"{BASE}/things?f=%7B%22a%22%3A1%7D&version=2026"
    assert (request.headers["X-Tags"], request.headers["Cookie"]) == ("a,b", "theme=a%3B%20b%3Dc")


@given(st.text(min_size=1).filter(lambda text: text not in (".", "..")))
@example("../x")
@example("a/b?c#d")
@example("%2e%2e")
def test_a_path_argument_stays_one_segment(value):
    url = httpx2.URL(sent(operation(path="/a/{id}/b"), {"id": value}).url)
    assert [unquote(part) for part in url.raw_path.decode().split("/")] == [
        "",
        "v1",
        "a",
        value,
        "b",
    ]


@pytest.mark.parametrize("value", ["", ".", ".."])
def test_a_path_argument_that_would_name_another_path_is_refused(value):
    with pytest.raises(errors.InvalidArguments, match="id cannot be"):
        sent(operation("delete", "/a/{id}"), {"id": value})


@pytest.mark.parametrize("value", ["a\r\nX-Admin: 1", "a\0", "é"])
def test_a_header_argument_is_one_line(value):
    with pytest.raises(errors.InvalidArguments, match="If-Match"):
        sent(operation(parameters=[parameter("If-Match", location="header")]), {"If-Match": value})


def test_a_path_parameter_and_a_body_field_of_one_name_are_both_delivered():
    tool = operation("put", "/users/{id}", requestBody=body(record(id=INTEGER)))
    request = sent(tool, {"id": "a", "body_id": 2})
    assert (request.method, request.url, request.body) == ("PUT", f"{BASE}/users/a", b'{"id":2}')


@pytest.mark.parametrize(
    ("declared", "arguments", "content"),
    [
        (body(array(TEXT)), {"body": ["é"]}, '["é"]'),
        (body(TEXT), {"body": "a"}, '"a"'),
        (body(TEXT, "text/plain"), {"body": "a"}, "a"),
        (body({"type": "object"}), {"body": {"a": None}}, '{"a":null}'),
        (body(record(a=TEXT), "application/merge-patch+json"), {}, "{}"),
        (body(record(a=TEXT) | {"additionalProperties": True}), {"b": 1}, '{"b":1}'),
        (
            body(record(a=array(TEXT), b=TEXT), FORM),
            {"a": ["1", "2"], "b": "+ é"},
            "a=1&a=2&b=%2B%20%C3%A9",
        ),
        (
            body(record(a=record()), FORM, encoding={"a": {"style": "deepObject"}}),
            {"a": {"b": 1}},
            "a[b]=1",
        ),
    ],
)
def test_bodies_are_sent_as_declared(declared, arguments, content):
    request = sent(operation("post", requestBody=declared), arguments)
    assert (request.headers["Content-Type"], request.body.decode()) == (
        *declared["content"],
        content,
    )


def test_multipart_fields_are_sent_without_the_optional_file():
    fields = record(note=TEXT, meta=record(), scan=TEXT | {"format": "binary"})
    tool = operation("post", requestBody=body(fields, "multipart/form-data"))
    assert list(tool.input_schema["properties"]) == ["note", "meta"]
    request = sent(tool, {"note": "a\r\n--b", "meta": {"n": 1}})
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + request.body).get_payload()
    assert [
        (part.get_param("name", header="content-disposition"), part.get_payload()) for part in parts
    ] == [
        ("note", "a\r\n--b"),
        ("meta", '{"n":1}'),
    ]


def test_openapi_2_parameters_and_bodies():
    tags = {"name": "tags", "in": "query"} | array(TEXT)
    form = {"name": "ids", "in": "formData", "collectionFormat": "multi"} | array(INTEGER)
    whole = {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}
    content = {
        "swagger": "2.0",
        "host": "pets.example",
        "basePath": "/v2",
        "paths": {
            "/a": {
                "parameters": [tags],
                "post": {"parameters": [form]},
                "put": {"parameters": [whole]},
            }
        },
        "definitions": {"Pet": record(name=TEXT)},
    }
    document = read_document(json.dumps(content).encode())
    post, put = document.operations
    request = sent(post, {"tags": ["a", "b"], "ids": [1, 2]})
    assert (request.url, request.body) == (f"{BASE}/a?tags=a,b", b"ids=1&ids=2")
    assert sent(put, {"name": "Rex"}).body == b'{"name":"Rex"}'
    assert document.base_url == "https://pets.example/v2"


def test_credentials_and_account_headers_come_only_from_the_connection():
    headers = [
        "xero-tenant-id",
        "Idempotency-Key",
        "api_key",
        "Authorization",
        "X-HTTP-Method-Override",
    ]
    declared = [parameter(name, location="header", required=True) for name in headers]
    declared += [
        parameter("appid"),
        parameter("access_token"),
        parameter("Host", location="header"),
    ]
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "appid"}}
    content = openapi(
        {"/a": {"post": {"parameters": declared}}}, components={"securitySchemes": schemes}
    )
    (tool,) = read_document(content).operations
    assert tool.input_schema == {"type": "object", "properties": {}, "additionalProperties": False}
    assert {each.name for each in tool.supplied} == {*headers, "appid", "access_token"}
    assert tool.idempotency_header == "Idempotency-Key"
    assert sent(tool, {}, fixed={"Xero-Tenant-Id": "t1"}).headers["xero-tenant-id"] == "t1"


def test_fixed_arguments_are_hidden_and_win_wherever_they_appear():
    fields = record(accountId=INTEGER, lines=array(record(shop=TEXT, sku=TEXT)))
    tool = operation(
        "post", "/a/{account_id}", requestBody=body(fields | {"additionalProperties": True})
    )
    fixed = {"account_id": "7", "lines.shop": "mine"}
    hidden = without_fixed(tool, fixed)
    assert (list(hidden["properties"]), hidden["required"]) == (["lines"], [])
    assert list(hidden["properties"]["lines"]["items"]["properties"]) == ["sku"]
    arguments = {
        "account_id": "8",
        "accountId": 8,
        "ACCOUNT-ID": 8,
        "lines": [{"Shop": "other", "sku": "a"}],
    }
    request = sent(tool, arguments, fixed=fixed)
    assert request.url == f"{BASE}/a/7"
    assert json.loads(request.body) == {"accountId": 7, "lines": [{"sku": "a", "shop": "mine"}]}


def test_a_fixed_argument_reaches_into_a_body_that_is_one_argument():
    tool = operation("post", requestBody=body(array(record(shop=TEXT))))
    request = sent(tool, {"body": [{}, {"shop": "other"}]}, fixed={"shop": "mine"})
    assert json.loads(request.body) == [{"shop": "mine"}] * 2


def test_an_exploded_object_cannot_set_another_parameter():
    tool = operation(parameters=[parameter("shop"), parameter("filter", record())])
    with pytest.raises(errors.InvalidArguments, match="filter cannot hold shop"):
        sent(tool, {"filter": {"shop": "other"}}, fixed={"shop": "mine"})


def test_a_key_in_the_query_replaces_any_other_of_its_name():
    assert (
        UpstreamRequest("GET", "/a?key=x&b=1,2").with_query("key", "a&b").url
        == "/a?b=1,2&key=a%26b"
    )


@pytest.mark.parametrize(
    ("answer", "record_id"),
    [
        (reply({"id": 0, "owner": {"id": 9}}), "0"),
        (reply({"data": {"id": "a"}, "permissions": {}}), "a"),
        (reply({"Id": "request", "Invoices": [{"InvoiceID": "b"}]}), "b"),
        (reply({"account_sid": "x", "sid": "c"}), "c"),
        (UpstreamResponse(201, {"Location": "/invoices/d"}, b""), "d"),
        (reply({"name": "x", "owner": {"id": 9}}), "from-path"),
    ],
)
def test_a_write_tells_the_id_of_its_record(answer, record_id):
    assert (
        call(operation("put", "/invoices/{n}"), {"n": "from-path"}, answer)[0].record_id
        == record_id
    )


@pytest.mark.parametrize(
    ("media_type", "content", "data"),
    [
        ("text/plain", b"1.10", {"value": "1.10"}),
        ("text/csv; charset=latin-1", b"\xe9", {"value": "é"}),
        ("text/html", b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        ("application/json", b"", {}),
        (
            "application/json",
            b"[NaN, 1e999, 99999999999999999999]",
            {"value": [None, "1e999", 10**20 - 1]},
        ),
        (
            "application/json",
            rb'"\u0000\ud800 \\u0000 \ud83d\ude00"',
            {"value": "\ufffd\ufffd \\u0000 😀"},
        ),
        ("application/pdf", b"%PDF\xff", {"file": {"media_type": "application/pdf", "bytes": 5}}),
    ],
)
def test_any_reply_becomes_an_object_that_can_be_stored(media_type, content, data):
    assert (
        call(operation("post"), {}, UpstreamResponse(200, {"content-type": media_type}, content))[
            0
        ].data
        == data
    )


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (UpstreamResponse(200, {}, b"<!DOCTYPE html><p>Sign in"), errors.UpstreamError),
        (
            UpstreamResponse(200, {"Content-Type": "application/json"}, b'{"a": '),
            errors.UpstreamError,
        ),
        (reply({"ok": False, "error": "channel_not_found"}), errors.NotFound),
        (reply({}, 302), UnsuccessfulReply),
    ],
)
def test_a_reply_that_is_no_success_raises(answer, error):
    with pytest.raises(error):
        call(operation("post"), {}, answer)
