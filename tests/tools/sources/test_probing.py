"""A connection's test passes only on proof that its credential works."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from relayport_tools.sources.connections.probing import probe_connection
from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.fetching import Fetched
from relayport_tools.sources.importing.imports import import_source
from relayport_tools.sources.models import Connection
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import answer
from tests.tools.sources.shop import connect, data

SIGN_IN_PAGE = answer(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
REDIRECT = data({}, 307, Location="/login")
REFUSAL = data({}, 401)


def outcome(receiver, with_credential, without):
    def respond(handler):
        (with_credential if "authorization" in handler.received.headers else without)(handler)

    receiver.default = respond
    Connection.objects.update(status="untested")
    probe_connection(TESTER, Connection.objects.get())
    return Connection.objects.values_list("test_passed", "status").get()


def test_a_read_must_work_with_the_credential_and_not_without(upstream):
    for without in (REFUSAL, data({}, 403), REDIRECT, SIGN_IN_PAGE):
        assert outcome(upstream, data([]), without) == (True, "ok")
    for without in (data([]), data({}, 429), data({}, 503)):
        assert outcome(upstream, data([]), without) == (None, "untested")
    for reply in (REDIRECT, SIGN_IN_PAGE, data({"success": False, "message": "No"})):
        assert outcome(upstream, reply, REFUSAL) == (False, "untested")
    assert outcome(upstream, REFUSAL, REFUSAL) == (False, "needs_reconnect")
    assert {sent.method for sent in upstream.requests} == {"GET"}


def test_without_a_read_to_try_a_redirect_proves_nothing(acme, api, source, receiver):
    made = connect(acme, source, receiver.url, fixed_arguments={})
    for reply in (SIGN_IN_PAGE, data({}, 404), data({}, 403), REDIRECT):
        assert outcome(receiver, reply, REFUSAL) == (None, "untested")
    tested = api.post(f"tenants/acme/connections/{made.pk}/test/").json()
    assert (tested["test_passed"], tested["status"]) == (None, "untested")
    with pytest.raises(CommandError, match="untested"):
        call_command("source", "test", "shop", "--tenant=acme", stdout=io.StringIO())
    assert outcome(receiver, data({"version": "1"}), REFUSAL) == (True, "ok")


def test_a_connection_with_no_credential_passes_on_an_answer(acme, source, receiver):
    connect(acme, source, receiver.url, auth="none", secret="")
    assert outcome(receiver, REFUSAL, data([])) == (True, "ok")


def test_a_credential_in_a_fixed_header_needs_proof_too(acme, source, receiver):
    connect(acme, source, receiver.url, auth="none", secret="", headers={"Authorization": "Key a"})
    assert outcome(receiver, data([]), data([])) == (None, "untested")
    assert outcome(receiver, data([]), REFUSAL) == (True, "ok")


def test_an_mcp_server_that_lists_its_tools_to_anyone_proves_nothing(acme, source, receiver):
    listing = {"tools": [{"name": "add_memo", "inputSchema": {"type": "object"}}]}
    server = {"name": "memos", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": server}

    def serve(handler):
        asked = handler.received.json()
        if "id" not in asked:
            return answer(202)(handler)
        result = {"initialize": hello, "tools/list": listing}.get(asked["method"])
        member = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        return data({"jsonrpc": "2.0", "id": asked["id"], **member})(handler)

    document = Fetched(json.dumps(listing).encode())
    memos = import_source(TESTER, "memos", document, Choices(include=["*"])).source
    connect(acme, memos, receiver.url, fixed_arguments={})
    assert outcome(receiver, serve, serve) == (None, "untested")
    assert outcome(receiver, serve, REFUSAL) == (True, "ok")
    assert outcome(receiver, REFUSAL, REFUSAL) == (False, "needs_reconnect")


def test_graphql_that_answers_anyone_proves_nothing(acme, source, receiver):
    schema = Fetched(b"type Query { note(id: ID!): String }")
    notes = import_source(TESTER, "notes", schema, Choices(include=["*"])).source
    connect(acme, notes, receiver.url, fixed_arguments={})
    answered = data({"data": {"__typename": "Query"}})
    refused = data({"errors": [{"message": "No", "extensions": {"code": "UNAUTHENTICATED"}}]})
    assert outcome(receiver, answered, answered) == (None, "untested")
    assert outcome(receiver, answered, refused) == (True, "ok")
    assert outcome(receiver, refused, refused) == (False, "needs_reconnect")
