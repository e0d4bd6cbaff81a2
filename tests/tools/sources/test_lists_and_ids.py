"""Every row, and a usable id, through the whole pipeline."""

import json

import pytest

from relayport_tools.sources.messages import UpstreamRequest
from tests.tools.sources.formats.samples import INTEGER, TEXT, body, parameter, record, returning
from tests.tools.sources.formats.test_paging_parameters import (
    ALL,
    PAGEABLE,
    ROWS,
    SPRING_PAGE,
    spring,
    wordpress,
)
from tests.tools.sources.shop import connect, data, import_shop


@pytest.fixture
def serve(acme, receiver, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]

    def connected(paths, handler):
        connect(acme, import_shop(paths).source, receiver.url, fixed_arguments={})
        receiver.default = handler

    return connected


@pytest.mark.parametrize(
    ("parameters", "schema", "upstream"),
    [
        (dict.fromkeys(["page", "per_page", "offset"], INTEGER), ROWS, wordpress(ALL)),
        ({"pageable": PAGEABLE}, SPRING_PAGE, spring),
    ],
)
def test_every_row_arrives(acme, serve, parameters, schema, upstream):
    def handler(request):
        reply = upstream(UpstreamRequest("GET", request.path))
        data(json.loads(reply.body), reply.status, **reply.headers)(request)

    declared = [parameter(name, each) for name, each in parameters.items()]
    serve({"/things": {"get": {"parameters": declared, "responses": returning(schema)}}}, handler)
    pages = [acme.call("things.list", {})]
    while (cursor := pages[-1]["next_cursor"]) and len(pages) < 10:
        pages.append(acme.call("things.list", {"cursor": cursor}))
    assert [row for page in pages for row in page["items"]] == ALL


def test_a_write_gives_the_id_that_other_tools_take(acme, serve):
    paths = {
        "/things": {"post": {"requestBody": body(record(title=TEXT))}},
        "/things/{number}": {"get": {}},
    }
    serve(paths, data({"id": 1, "number": 128}, 201))
    assert acme.call("things.create", {"title": "a"}, key="k")["id"] == "128"
