"""A write's id is the one that the source's other tools take."""

import json

import pytest

from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.messages import UpstreamResponse
from relayport_tools.sources.replies.record_ids import written_id
from tests.tools.sources.formats.samples import TEXT, body, call, openapi, record, reply, returning

ISSUE = {"id": 1, "number": 128, "iid": 7, "slug": "a-b", "key": "K-1", "parent_id": 3}


def write(identity, *reads, described=True, **fields):
    responses = returning(record(**dict.fromkeys(ISSUE, TEXT)) if described else {})
    paths = {path: {"get": {"responses": responses}} for path in reads}
    method, path = identity.split()
    paths.setdefault(path, {})[method.lower()] = {"responses": responses} | fields
    return named(read_document(openapi(paths)), identity)


def named(document, identity):
    return next(each for each in document.operations if each.identity == identity)


@pytest.mark.parametrize("described", [True, False])
@pytest.mark.parametrize(
    ("identity", "reads", "expected"),
    [
        ("POST /issues", ["/issues/{number}"], "128"),
        ("POST /p/{n}/issues", ["/p/{project}/issues/{issue_number}"], "128"),
        ("POST /merge_requests", ["/merge_requests/{merge_request_iid}"], "7"),
        ("POST /issues/", ["/issues/{slug}/"], "a-b"),
        ("POST /issues.json", ["/issues/{key}.json"], "K-1"),
        ("POST /p/{n}/issues", ["/issues/{key}"], "K-1"),
        ("POST /issues", ["/issues/{number}/comments"], "128"),
        ("POST /issues", ["/issues/{issueIdOrKey}"], "1"),
        ("POST /issues", ["/issues/{slug}", "/issues/{issue_id}"], "1"),
        ("POST /issues", ["/issues/{id}", "/issues/{parent_id}/children"], "1"),
        ("POST /issues", ["/issues/{key}/{slug}", "/users/{slug}"], "1"),
        ("POST /issues", ["/issues/{reference}"], "1"),
        ("POST /issues/{number}/close", ["/issues/{number}"], "128"),
        ("POST /issues/{number}/comments", ["/issues/{number}"], "1"),
        ("POST /issues/{id}/move/{slug}", [], "1"),
        ("POST /api-keys", ["/api-keys/{key}"], "1"),
        ("POST /issue/create", ["/issue/{slug}"], "a-b"),
        ("PATCH /issues/{number}", [], "128"),
    ],
)
def test_the_id_follows_from_sibling_paths(identity, reads, expected, described):
    tool = write(identity, *reads, described=described)
    arguments = dict.fromkeys(tool.input_schema.get("required", ()), "128")
    assert call(tool, arguments, reply(ISSUE))[0].record_id == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (reply({"data": {"id": 1, "sku": "A"}}), "A"),
        (reply({"id": 1, "maker": {"sku": "other"}}), "given"),
        (UpstreamResponse(201, {"Location": "/products/B%201"}, b""), "B 1"),
        (reply("c-2", 201), "c-2"),
        (reply("Created", 201), "given"),
    ],
)
def test_the_id_is_found_wherever_the_upstream_has_it(answer, expected):
    fields = body(record(sku=TEXT))
    tool = write("POST /products", "/products/{sku}", described=False, requestBody=fields)
    assert call(tool, {"sku": "given"}, answer)[0].record_id == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("slug", "a-b"), ("join('/', [key, slug])", "K-1/a-b"), ("no", "128"), ("abs(key)", "128")],
)
def test_an_admins_expression_wins_where_it_fits(expression, expected):
    tool = write("POST /issues", "/issues/{number}").model_copy(update={"record_id": expression})
    assert call(tool, {}, reply(ISSUE))[0].record_id == expected


@pytest.mark.parametrize(("other", "expected"), [("", "128"), ("issueDelete(id: ID!): ID", "1")])
def test_a_mutation_gives_what_its_query_takes(other, expected):
    sdl = f"""
        type Query {{ issue(number: Int!): Issue }}
        type Mutation {{ createIssue(title: String): Payload {other} }}
        type Payload {{ issue: Issue }}
        type Issue {{ id: ID, number: Int }}
    """
    tool = named(read_document(sdl.encode()), "mutation.createIssue")
    answer = reply({"data": {"createIssue": {"issue": {"id": 1, "number": 128}}}})
    assert call(tool, {}, answer)[0].record_id == expected


def test_an_mcp_tool_gives_what_its_siblings_take():
    tools = [
        {"name": "create_issue", "inputSchema": record(repo_name=TEXT)},
        {"name": "get_issue", "inputSchema": record(repo_name=TEXT, issue_number=TEXT)},
    ]
    tool = named(read_document(json.dumps({"tools": tools}).encode()), "create_issue")
    assert written_id(tool, ISSUE, {}) == "128"
