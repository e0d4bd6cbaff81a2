import itertools
import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayport_tools.sources.messages import UnsuccessfulReply
from tests.tools.sources.formats.samples import (
    BASE,
    INTEGER,
    TEXT,
    accepts,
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

ROWS = array(record(id=INTEGER))


def by_offset(rows, size, query):
    return reply(rows[int(query["offset"]) :][:size])


def by_offset_with_total(rows, size, query):
    return reply({"meta": {"total": len(rows)}, "data": rows[int(query["skip"]) :][:size]})


def by_page_from_one(rows, size, query):
    return reply(
        {"Id": "x", "Warnings": [], "Things": rows[(int(query.get("page", 1)) - 1) * size :][:size]}
    )


def by_page_from_zero(rows, size, query):
    return reply({"content": rows[int(query.get("page", 0)) * size :][:size]})


def by_page_then_404(rows, size, query):
    start = (int(query["page"]) - 1) * size
    return reply(rows[start:][:size], 404 if start and start >= len(rows) else 200)


def by_page_repeating_the_last(rows, size, query):
    return reply(rows[min(int(query["page"]) - 1, max(len(rows) - 1, 0) // size) * size :][:size])


def ignoring_everything(rows, size, query):
    return reply(rows)


def by_size_alone(rows, size, query):
    return reply(rows[: int(query["limit"])])


def by_token(rows, size, query):
    start = int(query.get("pageToken", "/0")[1:])
    following = {"nextPageToken": f"/{start + size}"} if start + size < len(rows) else {}
    return reply(({"items": rows[start:][:size]} if rows else {}) | following)


def by_last_id(rows, size, query):
    rest = rows[int(query.get("starting_after", -1)) + 1 :]
    return reply({"data": rest[:size], "has_more": len(rest) > size})


def by_link_header(rows, size, query):
    page = int(query.get("page", 1))
    links = ['<https://other.example/x?page=1>; rel="first"']
    if page * size < len(rows):
        links.append(f'<https://other.example/x?page={page + 1}&per_page={size}>; rel="next"')
    return reply(rows[(page - 1) * size :][:size], Link=", ".join(links))


def by_url_in_header(rows, size, query):
    end = int(query.get("_token", 0)) + size
    headers = {"Next-Page": f"{BASE}/things?_limit={size}&_token={end}"} if end < len(rows) else {}
    return reply({"data": rows[end - size : end]}, **headers)


def by_url_in_body(rows, size, query):
    end = int(query.get("PageToken", 0)) + size
    following = f"/v1/things?PageSize={size}&PageToken={end}" if end < len(rows) else None
    return reply({"things": rows[end - size : end], "next_page_uri": following})


FROM_ONE = INTEGER | {"default": 1}
# For each upstream: its size parameter, its other parameters, and the schema of its reply.
UPSTREAMS = {
    by_offset: ("limit", {"offset": INTEGER}, ROWS),
    by_offset_with_total: ("take", {"skip": INTEGER}, {}),
    by_page_from_one: ("pageSize", {"page": INTEGER}, record(Warnings=ROWS, Things=ROWS)),
    by_page_from_zero: ("size", {"page": INTEGER}, record(content=ROWS)),
    by_page_then_404: ("per_page", {"page": FROM_ONE}, ROWS),
    by_page_repeating_the_last: ("per_page", {"page": FROM_ONE}, ROWS),
    ignoring_everything: ("limit", {"offset": INTEGER}, ROWS),
    by_size_alone: ("limit", {}, ROWS),
    by_token: ("maxResults", {"pageToken": TEXT}, record(items=ROWS)),
    by_last_id: ("limit", {"starting_after": TEXT, "ending_before": TEXT}, record(data=ROWS)),
    by_link_header: ("per_page", {"page": FROM_ONE}, ROWS),
    by_url_in_header: ("_limit", {"_token": TEXT}, record(data=ROWS)),
    by_url_in_body: ("PageSize", {"Page": INTEGER, "PageToken": TEXT}, record(things=ROWS)),
}


@cache
def tool_for(upstream):
    size, others, schema = UPSTREAMS[upstream]
    declared = [parameter(name, each) for name, each in ({size: INTEGER} | others).items()]
    return operation(parameters=declared, responses=returning(schema))


def serving(upstream, rows, sizing=lambda asked: asked):
    def answer(request):
        assert request.url.startswith(f"{BASE}/things?")
        query = query_of(request)
        return upstream(rows, sizing(int(query[UPSTREAMS[upstream][0]])), query)

    return answer


def numbered(count):
    return [{"id": n} for n in range(count)]


@pytest.mark.parametrize("upstream", UPSTREAMS)
@given(
    count=st.integers(0, 40),
    limits=st.lists(st.integers(1, 12), min_size=1, max_size=4),
    sizing=st.sampled_from([lambda asked: asked, lambda asked: min(asked, 3), lambda asked: 7]),
)
def test_every_row_is_given_once_whatever_the_limits(upstream, count, limits, sizing):
    tool, rows = tool_for(upstream), numbered(count)
    assert list(tool.input_schema["properties"]) == ["cursor", "limit"]
    seen, position = [], None
    for limit in itertools.islice(itertools.cycle(limits), count + 2):
        result, _ = call(tool, {"limit": limit}, serving(upstream, rows, sizing), position=position)
        assert len(result.data["items"]) <= limit
        assert result.data.get("total", count) == count
        assert accepts(tool.output_schema, result.data)
        seen += result.data["items"]
        if (position := json.loads(json.dumps(result.next_position))) is None:
            break
    assert (seen, position) == (rows, None)


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_a_short_list_is_one_page_and_a_long_one_starts_with_twenty(upstream):
    short, _ = call(tool_for(upstream), {}, serving(upstream, numbered(5)))
    long, _ = call(tool_for(upstream), {}, serving(upstream, numbered(50)))
    assert (short.data["items"], short.next_position) == (numbered(5), None)
    assert long.data["items"] == numbered(20) and long.next_position


@pytest.mark.parametrize("upstream", [by_offset, by_token, by_url_in_header, by_url_in_body])
def test_a_larger_limit_takes_effect_on_the_next_page(upstream):
    tool, answer = tool_for(upstream), serving(upstream, numbered(20))
    first, _ = call(tool, {"limit": 2}, answer)
    second, _ = call(tool, {"limit": 9}, answer, position=first.next_position)
    assert second.data["items"] == numbered(11)[2:]


def test_a_list_without_paging_is_cut_into_pages():
    result, requests = call(operation(responses=returning(ROWS)), {"limit": 2}, reply(numbered(3)))
    assert (result.data, len(requests)) == ({"total": 3, "items": numbered(2)}, 1)


def test_a_list_that_cannot_be_read_to_its_end_says_so():
    tool = operation(
        parameters=[parameter("limit", INTEGER | {"maximum": 3})], responses=returning(ROWS)
    )
    result, _ = call(tool, {}, reply(numbered(3)))
    assert (result.data, result.next_position) == ({"incomplete": True, "items": numbered(3)}, None)


def test_a_record_that_holds_a_list_is_not_a_page():
    assert (
        operation(path="/me", responses=returning(record(account_name=TEXT, roles=ROWS))).paging
        is None
    )


def test_a_reply_that_is_no_list_after_all_is_kept_whole():
    answer = {"thing": {"name": "a", "tags": ["b"]}}
    result, _ = call(operation(responses=returning(record(thing=ROWS))), {}, reply(answer))
    assert result.data["items"] == [answer]


@pytest.mark.parametrize(
    ("link", "followed"),
    [
        ("https://other.example/v1/more/2", "/more/2?shop=mine"),
        ("//other.example/admin?p=2&shop=other&api_key=secret", "/things?p=2&shop=mine"),
        ("https://api.example/v1/%2e%2e/admin?p=2", "/things?p=2&shop=mine"),
    ],
)
def test_a_next_link_never_leaves_the_base_url_or_the_account(link, followed):
    tool = operation(
        parameters=[parameter("shop"), parameter("api_key")], responses=returning(ROWS)
    )
    fixed = {"shop": "mine"}
    first, _ = call(tool, {}, reply(numbered(1), Link=f"<{link}>; rel=next"), fixed=fixed)
    _, (request,) = call(tool, {}, reply([]), fixed=fixed, position=first.next_position)
    assert request.url == BASE + followed
    assert "secret" not in json.dumps(first.next_position)


def test_a_failure_on_the_way_is_not_taken_for_the_end():
    answers = iter([reply(numbered(2)), reply({}, 503)])
    with pytest.raises(UnsuccessfulReply):
        call(tool_for(by_offset), {}, lambda request: next(answers))


def test_a_search_by_post_pages_in_its_body_and_is_sent_once_while_it_is_a_write():
    fields = body(record(q=TEXT, offset=INTEGER, limit=INTEGER))
    tool = operation("post", "/things/search", requestBody=fields, responses=returning(ROWS))
    result, (request,) = call(tool, {"q": "a"}, reply(numbered(2)))
    assert (tool.access, json.loads(request.body)) == (
        "write",
        {"q": "a", "offset": 0, "limit": 20},
    )
    assert result.next_position["start"] == 2
