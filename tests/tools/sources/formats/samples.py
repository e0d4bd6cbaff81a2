"""Small API documents, and a stand-in for the network."""

import json
from urllib.parse import parse_qsl, urlsplit

import jsonschema_rs

from relayport_tools.sources.calling.exchanges import call_operation
from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.messages import UpstreamResponse

BASE = "https://api.example/v1"
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def openapi(paths, schemas=None, **top):
    components = {"schemas": schemas or {}}
    return json.dumps({"openapi": "3.0.3", "paths": paths, "components": components} | top).encode()


def operation(method="get", path="/things", schemas=None, **fields):
    document = read_document(openapi({path: {method: fields}}, schemas))
    assert not document.skipped
    return document.operations[0]


def parameter(name, schema=TEXT, location="query", **fields):
    return {"name": name, "in": location, "schema": schema} | fields


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(**properties):
    return {"type": "object", "properties": properties}


def array(items):
    return {"type": "array", "items": items}


def body(schema, media_type="application/json", **media):
    return {"required": True, "content": {media_type: {"schema": schema} | media}}


def returning(schema, media_type="application/json"):
    return {"200": {"content": {media_type: {"schema": schema}}}}


def reply(content, status=200, **headers):
    return UpstreamResponse(
        status, {"Content-Type": "application/json"} | headers, json.dumps(content).encode()
    )


def accepts(schema, value):
    jsonschema_rs.meta.validate(schema)
    return jsonschema_rs.validator_for(schema).is_valid(value)


def call(tool, arguments, answer, **options):
    """The result and the requests of a call. `answer` is a reply, or makes one for a request."""
    assert accepts(tool.input_schema, arguments)
    requests = []

    def send(request):
        requests.append(request)
        return answer(request) if callable(answer) else answer

    # Tools are always called from storage.
    stored = type(tool).model_validate(json.loads(tool.model_dump_json()))
    return call_operation(stored, arguments, base_url=BASE, send=send, **options), requests


def sent(tool, arguments, **options):
    (request,) = call(tool, arguments, reply({}), **options)[1]
    return request


def query_of(request):
    return dict(parse_qsl(urlsplit(request.url).query))
