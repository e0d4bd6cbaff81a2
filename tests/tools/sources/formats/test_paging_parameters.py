"""Lists with several paging parameters at once, or with paging inside an object."""

import json
from urllib.parse import urlencode

import pytest

from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.operations import Operation
from tests.tools.sources.formats.samples import (
    BASE,
    INTEGER,
    TEXT,
    array,
    body,
    call,
    operation,
    parameter,
    query_of,
    record,
    reply,
    returning,
)

ALL = [{"id": n} for n in range(95)]
ROWS = array(record(id=INTEGER))
PAGEABLE = record(page=INTEGER | {"minimum": 0}, size=INTEGER, sort=array(TEXT))


def walk(tool, answer, arguments=None):
    seen, position = [], None
    for _ in range(30):
        result, _ = call(tool, arguments or {}, answer, position=position)
        assert "incomplete" not in result.data
        seen += result.data["items"]
        if (position := json.loads(json.dumps(result.next_position))) is None:
            return seen
    raise AssertionError("The list has no end.")


def listing(schema=ROWS, **parameters):
    declared = [parameter(name, each) for name, each in parameters.items()]
    return operation(parameters=declared, responses=returning(schema))


def as_stored(tool, **paging):
    """With the paging that the release stored."""
    return Operation.model_validate(tool.model_dump(mode="json") | {"paging": paging})


def wordpress(rows, *, links=True, totals=True):
    def answer(request):
        query = query_of(request)
        page, size = int(query.get("page", 1)), int(query.get("per_page", 10))
        pages = -(-len(rows) // size)
        if page > pages > 0:
            return reply({"code": "rest_post_invalid_page_number"}, 400)
        headers = {"X-WP-Total": str(len(rows)), "X-WP-TotalPages": str(pages)} if totals else {}
        ways = {"prev": page - 1, "next": page + 1} if links else {}
        headers["Link"] = ", ".join(
            f'<{BASE}/things?{urlencode(query | {"page": number})}>; rel="{way}"'
            for way, number in ways.items()
            if 1 <= number <= pages
        )
        return reply(rows[int(query.get("offset", (page - 1) * size)) :][:size], **headers)

    return answer


POSTS = listing(page=INTEGER | {"default": 1}, per_page=INTEGER, offset=INTEGER)
STORED_POSTS = as_stored(
    POSTS,
    style="offset",
    start={"name": "offset", "location": "query", "type": "integer"},
    size={"name": "per_page", "location": "query", "type": "integer"},
    first=0,
    items=[],
)


@pytest.mark.parametrize("tool", [POSTS, STORED_POSTS], ids=["new", "stored"])
@pytest.mark.parametrize("count", [0, 20, 40, 95])
@pytest.mark.parametrize("says", [{}, {"links": False}, {"links": False, "totals": False}])
def test_page_and_offset_together_lose_no_row(tool, count, says):
    assert walk(tool, wordpress(ALL[:count], **says)) == ALL[:count]


def test_a_total_in_a_header_is_passed_on_and_spares_a_request():
    assert call(POSTS, {}, wordpress(ALL))[0].data["total"] == 95
    assert call(POSTS, {}, wordpress(ALL[:20]))[0].next_position is None


def test_a_start_is_sent_with_its_own_size_and_no_rival():
    tool = listing(page=INTEGER, per_page=INTEGER, offset=INTEGER, limit=INTEGER)
    assert list(tool.input_schema["properties"]) == ["cursor", "limit"]
    assert query_of(call(tool, {}, reply(ALL))[1][0]) == {"per_page": "20"}


@pytest.mark.parametrize("counter", ["offset", "page"])
def test_an_upstream_that_takes_a_token_but_gives_none_is_counted_through(counter):
    def answer(request):
        query = query_of(request)
        start = int(query.get("offset", (int(query.get("page", 1)) - 1) * 20))
        return reply(ALL[start:][:20])

    assert walk(listing(cursor=TEXT, limit=INTEGER, **{counter: INTEGER}), answer) == ALL


def spring(request):
    query = query_of(request)
    assert set(query) <= {"page", "size", "sort"}
    page, size = int(query.get("page", 0)), int(query.get("size", 10))
    rows = ALL[::-1] if query.get("sort") == "id,desc" else ALL
    about = {"size": size, "number": page, "totalElements": 95}
    return reply({"content": rows[page * size :][:size], "page": about})


SPRING_PAGE = record(content=ROWS, number=INTEGER, empty={"type": "boolean"})
GETTERS = {"offset": INTEGER, "pageNumber": INTEGER, "pageSize": INTEGER, "paged": TEXT}


@pytest.mark.parametrize(
    "declared",
    [
        [parameter("pageable", PAGEABLE, required=True)],
        [parameter("request", PAGEABLE)],
        [parameter("pageable", record(**GETTERS), required=True)],
        [parameter(name, each) for name, each in GETTERS.items()],
    ],
)
def test_a_pageable_is_sent_as_plain_page_and_size(declared):
    tool = operation(parameters=declared, responses=returning(SPRING_PAGE))
    assert list(tool.input_schema["properties"]) == ["sort", "cursor", "limit"]
    assert walk(tool, spring) == ALL
    assert walk(tool, spring, {"sort": ["id,desc"]}) == ALL[::-1]


@pytest.mark.parametrize(
    ("given", "rows"),
    [({}, ALL), ({"size": 7, "sort": ["id,desc"]}, ALL[::-1]), ({"page": 3}, ALL[30:])],
)
def test_a_stored_tool_keeps_its_pageable_and_reads_on_from_there(given, rows):
    whole = listing(record(content=ROWS), pageable=record(sort=array(TEXT)))
    whole.input_schema["properties"]["pageable"] = PAGEABLE
    tool = as_stored(whole, style="whole", items=["content"])
    assert walk(tool, spring, {"pageable": given}) == rows


@pytest.mark.parametrize("first", [0, 1])
def test_paging_deep_in_a_body_leaves_the_rest_of_it_to_the_caller(first):
    paging = record(page=INTEGER, pageSize=INTEGER) | {"required": ["pageSize"]}
    query = record(text=TEXT, paging=paging) | {"required": ["paging"]}
    fields = body(record(query=query) | {"required": ["query"]})
    tool = operation("post", "/things/search", requestBody=fields, responses=returning(ROWS))

    def answer(request):
        sent = json.loads(request.body)["query"]
        assert sent["text"] == "a"
        page, size = sent["paging"].get("page", first), sent["paging"]["pageSize"]
        return reply(ALL[(page - first) * size :][:size])

    assert list(tool.input_schema["properties"]["query"]["properties"]) == ["text"]
    assert "required" not in tool.input_schema
    assert walk(tool, answer, {"query": {"text": "a"}}) == ALL


def test_paging_in_a_deep_object():
    page = parameter("page", record(number=INTEGER, size=INTEGER), style="deepObject")

    def answer(request):
        query = query_of(request)
        size = int(query["page[size]"])
        return reply(ALL[(int(query.get("page[number]", 1)) - 1) * size :][:size])

    assert walk(operation(parameters=[page], responses=returning(ROWS)), answer) == ALL


def test_paging_in_a_graphql_input():
    sdl = b"""
        type Query { things(options: Options!): [Thing] }
        input Options { skip: Int, take: Int }
        type Thing { id: Int }
    """

    def answer(request):
        options = json.loads(request.body)["variables"]["options"]
        return reply({"data": {"things": ALL[options["skip"] :][: options["take"]]}})

    assert walk(read_document(sdl).operations[0], answer) == ALL


def test_a_filter_with_a_field_named_page_is_left_alone():
    tool = listing(filter=record(page=TEXT, colour=TEXT))
    assert list(tool.input_schema["properties"]["filter"]["properties"]) == ["page", "colour"]


def test_a_list_that_is_described_by_one_of_its_rows_is_paged():
    row = record(id=INTEGER, tags=array(INTEGER), categories=array(INTEGER))
    assert walk(listing(row, page=INTEGER, per_page=INTEGER), wordpress(ALL)) == ALL


def test_a_reply_with_a_next_address_is_a_page_whatever_else_it_holds():
    def answer(request):
        page = int(query_of(request).get("page", 1))
        following = f"{BASE}/things?page={page + 1}" if page < 7 else None
        return reply({"data": ALL[(page - 1) * 15 :][:15], "next_page_url": following})

    assert walk(listing(record(data=ROWS, path=TEXT, next_page_url=TEXT)), answer) == ALL


def test_of_two_lists_that_are_alike_neither_is_dropped():
    both = record(albums=record(items=ROWS), assets=record(items=ROWS))
    assert listing(both, page=INTEGER, size=INTEGER).paging is None
    stored = as_stored(listing(), style="whole", items=["albums", "items"])
    assert walk(stored, reply({"albums": {"items": []}, "assets": {"items": ALL}})) == ALL


def test_a_link_that_names_only_the_page_keeps_the_filters_and_the_size():
    def answer(request):
        query = query_of(request)
        rows = ALL[::2] if query.get("kind") == "even" else ALL
        page, size = int(query.get("page", 1)), int(query.get("per_page", 15))
        following = f"{BASE}/things?page={page + 1}" if page * size < len(rows) else None
        return reply({"data": rows[(page - 1) * size :][:size], "links": {"next": following}})

    tool = listing(record(data=ROWS), kind=TEXT, page=INTEGER, per_page=INTEGER)
    assert walk(tool, answer, {"kind": "even"}) == ALL[::2]


def test_a_link_that_lacks_the_prefix_of_its_path_stays_on_the_list():
    tool = operation(path="/shop/v1/things", responses=returning(ROWS))
    first, _ = call(tool, {}, reply(ALL[:1], Link="</v1/things?p=2>; rel=next"))
    _, (request,) = call(tool, {}, reply([]), position=first.next_position)
    assert request.url == f"{BASE}/shop/v1/things?p=2"
