"""Another MCP server's list of tools arrives whole, whatever is wrong with some of them."""

import json

import pytest

from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.documents import read_document
from relayport_tools.sources.importing.fetching import from_url
from relayport_tools.sources.importing.imports import import_source
from relayport_tools.sources.mcp.reading import digest_of
from relayport_tools.sources.operations import DocumentError
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import answer
from tests.tools.sources.shop import connect, data

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "serverInfo": {"name": "memos", "version": "1"},
}


def tool(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}} | fields


def page(name, cursor=None):
    return {"tools": [tool(name)]} | ({} if cursor is None else {"nextCursor": cursor})


@pytest.fixture
def serve(source, receiver):
    """Serves `pages` by cursor, and fetches them. A number is an HTTP status."""

    def serve(pages):
        def respond(handler):
            asked = handler.received.json()
            result = {
                "initialize": HELLO,
                "tools/list": pages.get(asked.get("params", {}).get("cursor")),
                "tools/call": {"content": [{"type": "text", "text": "Noted."}]},
                "notifications/initialized": 202,
            }.get(asked["method"])
            if isinstance(result, int):
                return answer(result)(handler)
            member = {"result": result} if result else {"error": {"code": -32602, "message": "No."}}
            return data({"jsonrpc": "2.0", "id": asked["id"], **member})(handler)

        receiver.default = respond
        return from_url(receiver.url, kind="mcp")

    return serve


@pytest.mark.parametrize(
    "pages",
    [
        {None: page("a", ""), "": page("b")},
        {None: page("a", "x"), "x": page("b", "x")},
        {None: page("a", "x"), "x": page("b", ""), "": page("a", "x")},
        {None: page("a", "x"), "x": page("b", "")},
    ],
    ids=["empty", "repeated", "empty starts over", "empty is refused"],
)
def test_every_page_is_read_once(serve, pages):
    assert [each["name"] for each in json.loads(serve(pages).content)["tools"]] == ["a", "b"]


@pytest.mark.parametrize("pages", [{None: page("a", "x")}, {None: page("a", ""), "": 503}])
def test_a_page_that_fails_is_not_the_end_of_the_list(serve, pages):
    with pytest.raises(DocumentError):
        serve(pages)


def test_a_malformed_tool_spoils_no_other(acme, serve, receiver):
    tools = [
        tool("sound", annotations={"readOnlyHint": False, "ownHint": 1}, title=None),
        {"name": "bare"},
        tool("untyped", inputSchema={}),
        tool("odd", description=7, annotations="none", outputSchema=[]),
        tool("text", inputSchema="object"),
        tool("list", inputSchema={"type": "array"}),
        {"name": "foreign", "parameters": {"type": "object"}},
        tool("twice"),
        tool("twice", description="Another."),
        {"description": "Nameless."},
    ]
    fetched = serve({None: {"tools": [*tools, None]}})
    made = import_source(TESTER, "memos", fetched, Choices(include=["*"])).source
    connect(acme, made, receiver.url, fixed_arguments={})
    outcomes = {each.identity: acme.call(each.name).outcome for each in made.tools.all()}
    assert outcomes == dict.fromkeys(("sound", "bare", "untyped", "odd"), "ok")
    skipped = {each["operation"] for each in made.skipped}
    assert skipped == {"text", "list", "foreign", "twice", "tools[9]", "tools[10]"}
    # A digest is of the definition less its nulls and unknown hints, as stored ones are.
    reviewed = digest_of(tool("sound", annotations={"readOnlyHint": False}))
    assert made.tools.get(identity="sound").operation.binding.digest == reviewed


def test_a_file_may_list_a_tool_without_a_schema():
    listing = json.dumps({"tools": [{"name": "bare"}, tool("sound")]}).encode()
    assert [each.identity for each in read_document(listing).operations] == ["bare", "sound"]
