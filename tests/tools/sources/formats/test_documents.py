import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.operations import Document, DocumentError
from relayport_tools.sources.reading.parsing import parse_yaml
from tests.tools.sources.formats.samples import (
    INTEGER,
    TEXT,
    accepts,
    array,
    body,
    openapi,
    parameter,
    record,
    ref,
    returning,
)

PUBLIC_DOCUMENTS = Path(__file__).parents[5] / "shared" / "api-documents"
SHOP = json.loads(
    openapi(
        {
            "/orders": {
                "get": {
                    "summary": "列出订单",
                    "tags": ["Orders"],
                    "parameters": [parameter("page", INTEGER | {"default": 1}), parameter("q")],
                    "responses": returning(record(data=array(ref("Order")))),
                },
                "post": {"operationId": "createOrder", "requestBody": body(ref("Order"))},
            }
        },
        {
            "Order": {
                "allOf": [
                    record(id=TEXT, kind={"enum": ["a"]}),
                    {"oneOf": [record(a=TEXT), record(b=array(ref("Order")))]},
                ]
            }
        },
        servers=[
            {"url": "https://{region}.example/v1/", "variables": {"region": {"default": "eu"}}}
        ],
    )
)


def laughs(levels, first, further):
    return [first, *(further(level) for level in range(1, levels))]


ALIASES = "openapi: 3.0.0\n" + "\n".join(
    laughs(10, "a0: &a0 [x]", lambda n: f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]")
)
REFERENCES = {
    f"S{n}": schema
    for n, schema in enumerate(
        laughs(10, TEXT, lambda n: record(**dict.fromkeys("abcdefghij", ref(f"S{n - 1}"))))
    )
}


def posting(schema, schemas=None):
    return openapi({"/a": {"post": {"requestBody": body(schema)}}, "/b": {"get": {}}}, schemas)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_every_way_of_saving_gives_the_same_document(write, encoding):
    text = write(SHOP, sort_keys=False, indent=2).replace("\n", "\r\n")
    document = read_document(text.encode(encoding))
    assert document == read_document(json.dumps(SHOP).encode())
    assert document == Document.model_validate_json(document.model_dump_json())
    assert document.base_url == "https://eu.example/v1"
    assert [(each.name, each.access) for each in document.operations] == [
        ("orders.list", "read"),
        ("orders.create", "write"),
    ]


def test_yaml_is_read_as_version_1_2():
    text = "on: [no, on, 2026-01-02T03:04:05Z, 12:30, 007, =, '1', 1, 1e3, true, ~]"
    text += "\n200: &a {x: 1}\nb: {<<: *a, y: 2}"
    assert parse_yaml(text) == {
        "on": ["no", "on", "2026-01-02T03:04:05Z", "12:30", "007", "=", "1", 1, 1000.0, True, None],
        "200": {"x": 1},
        "b": {"x": 1, "y": 2},
    }


REFUSED = {
    "empty": b" \n",
    "web page": b"<!doctype html><title>Swagger UI</title>",
    "not an API document: it has no": b'{"name": "a-package"}',
    "is no GraphQL schema": b"sku,price\nA,1",
    "not saved as UTF-8": b"%PDF-1.7\xff\xfe\xfd",
    "not valid JSON.*line 1": b'{"openapi": "3.0.0",',
    "not valid YAML.*line 2": b"openapi: 3.0.0\n  paths: [",
    "Line 1 has a comment": b'// Ours\n/* v2 */ {\n"openapi": "3.0.0",\n"paths": {}}',
    "Line 2 has a comment": b'{"openapi": "3.0.0",\n/* none yet */ "paths": {}}',
    "several YAML documents": b"openapi: 3.0.0\n---\nopenapi: 3.0.0",
    "“1.2” is not supported": b'swagger: "1.2"',
    "no operations": openapi({}),
    "aliases expand": ALIASES.encode(),
    "refers to itself": b"openapi: 3.0.0\npaths: &a [*a]",
    "links of POST /a expand": posting(ref("S9"), REFERENCES),
    "https://example.org/a.json.*remote": posting({"$ref": "https://example.org/a.json"}),
    "pet.yaml.*another file": posting({"$ref": "pet.yaml#/Pet"}),
    "nested too": b"[" * 100_000,
    "too deeply": b"openapi:\n" + b"- " * 100_000,
    "introspection is off": b'{"errors": [{"message": "introspection is off"}]}',
    "schema is not valid.*line 2": b"type Query {\n a: }",
    "Expected In to be.*output": b"type Query { a: In } input In { b: Int }",
    "Unknown type.*Missing": b"type Query { a: Missing }",
    "schema is not valid": b'{"__schema": {"types": 3}}',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(DocumentError, match=cause):
        read_document(REFUSED[cause])


def test_a_document_over_the_size_limit_is_refused():
    with pytest.raises(DocumentError, match="larger than 50 MB"):
        read_document(bytes(50_000_001))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"requestBody": body(record(a=ref("Gone")))}, "schemas/Gone points to nothing"),
        ({"responses": returning(ref("Gone"))}, "schemas/Gone points to nothing"),
        ({"requestBody": body(ref("Loop"))}, "leads only to itself"),
        ({"requestBody": body({}, "image/png")}, "uploads a file"),
        ({"requestBody": body(record(f={"format": "binary"}), "multipart/form-data")}, "uploads"),
        ({"requestBody": body(record(a=TEXT), "application/xml")}, "application/xml"),
        ({"responses": returning({}, "application/pdf")}, "downloads a file"),
        ({"parameters": [parameter("a\0")]}, "NUL"),
        ({"parameters": [parameter("a\ud800")]}, "broken Unicode"),
    ],
)
def test_a_bad_operation_is_skipped_alone(fields, reason):
    document = read_document(
        openapi({"/a": {"get": fields}, "/b": {"get": {}}}, {"Loop": ref("Loop")})
    )
    assert [each.identity for each in document.operations] == ["GET /b"]
    (skipped,) = document.skipped
    assert skipped.operation == "GET /a"
    assert reason in skipped.reason


def test_a_relative_server_is_found_from_where_the_document_was_fetched():
    content = openapi({"/a": {"get": {}}}, servers=[{"url": "/api"}])
    assert (
        read_document(content, url="http://erp.example:81/docs/a.json").base_url
        == "http://erp.example:81/api"
    )


def test_security_schemes_are_offered_for_connections():
    flows = {"clientCredentials": {"tokenUrl": "https://id.example/token", "scopes": {"read": ""}}}
    schemes = {"a": {"type": "http", "scheme": "Basic"}, "b": {"type": "oauth2", "flows": flows}}
    content = openapi({"/a": {"get": {}}}, components={"securitySchemes": schemes})
    basic, oauth = read_document(content).security_schemes
    assert (basic.kind, oauth.token_url, oauth.scopes) == (
        "basic",
        "https://id.example/token",
        ("read",),
    )


def places(node):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in list(children):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


KEYWORDS = "$ref type enum const items properties required allOf anyOf oneOf schema content default"
KEYWORDS += " pattern minimum format in name style additionalProperties example discriminator"
JUNK = st.recursive(
    st.sampled_from(
        [None, True, False, 0, -1, 1.5, 10**30, "", "object", "array", "path", "#", "["]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_document_is_read_or_refused_but_never_crashes(data):
    damaged = json.loads(json.dumps(SHOP))
    for _ in range(2):
        holder, key = data.draw(st.sampled_from(list(places(damaged))))
        holder[key] = data.draw(JUNK)
    with suppress(DocumentError):
        for each in read_document(json.dumps(damaged).encode()).operations:
            assert not accepts(each.input_schema, "not an object")


@pytest.mark.parametrize(
    "path", sorted(PUBLIC_DOCUMENTS.glob("*.[jyg]*")), ids=lambda path: path.name
)
def test_a_public_document_is_usable(path):
    document = read_document(path.read_bytes())
    assert [
        each for each in document.skipped if not re.search("loads a file|subscription", each.reason)
    ] == []
    assert len({each.name.replace(".", "_") for each in document.operations}) == len(
        document.operations
    )
    for each in document.operations:
        assert accepts(each.input_schema, {}) is ("required" not in each.input_schema)
        assert all("type" in field for field in each.input_schema["properties"].values())
        assert (
            len(json.dumps(each.input_schema, separators=(",", ":"), ensure_ascii=False)) <= 12_000
        )
