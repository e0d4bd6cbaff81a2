"""What a connection fixes never falls open to the AI."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from relayport.console.links import admin_url
from relayport_tools.sources.calling.exchanges import unused_fixed
from relayport_tools.sources.connections.changes import enable_tools_of
from tests.fixtures.calls import TESTER
from tests.tools.sources.formats.samples import TEXT, body, operation, parameter, record, returning
from tests.tools.sources.shop import WIDGET, connect, data, import_shop, paths


def test_a_name_must_match_all_the_way_down():
    fields = record(owner=record(account=TEXT), labels={"type": "object"}, note=TEXT)
    tool = operation("post", requestBody=body(fields))
    right, wrong = ["owner.account", "labels.any", "Note"], ["owner.acount", "note.x", "nope"]
    assert unused_fixed([tool], right + wrong) == wrong


def test_admin_and_the_command_refuse_a_name_that_matches_nothing(as_admin, upstream):
    form = {"base_url": upstream.url, "auth": "bearer", "fixed_arguments": "acount: 1"}
    page = as_admin.post(admin_url(upstream.connection), form)
    assert "No tool has the fixed argument acount" in page.text
    with pytest.raises(CommandError, match="acount"):
        arguments = ("connect", "shop", "--tenant=acme", "--fix=acount=1")
        call_command("source", *arguments, stdout=io.StringIO())
    upstream.connection.refresh_from_db()
    assert upstream.connection.fixed_names == ["account"]


def test_a_reimport_that_renames_it_blocks_the_tool(acme, api, as_admin, receiver, settings):
    def imported(*names):
        get = {"parameters": list(map(parameter, names)), "responses": returning(WIDGET)}
        return import_shop({"/report": {"get": get}}, new_versions=True).source

    def fix(**values):
        return api.patch(own, {"fixed_arguments": values}).json()["blocked_tools"]

    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    receiver.default = data({"id": "w1"})
    made = connect(acme, imported("account"), receiver.url)
    own, old = f"tenants/acme/connections/{made.pk}/", made.source.tools.get().name
    new = f"{old}_v2"
    imported("account", "colour")
    assert api.get(own).json()["blocked_tools"] == []

    imported("org", "colour")
    enable_tools_of(TESTER, made)
    assert acme.call(new, {"org": "another"}).code == "conflict" and not receiver.requests
    assert acme.call(old).outcome == "ok"
    assert api.get("overview/").json()["needs_a_person"]["blocked_connections"] == 1
    assert new in as_admin.get(admin_url(type(made), status="blocked")).text
    assert api.post(f"{own}test/").json()["test_passed"] is False

    assert fix(account="acct-77") == [new]
    assert fix(org="acct-77") == [old]
    assert fix(account="acct-77", org="acct-77") == []
    assert acme.call(new).outcome == "ok" and receiver.requests[-1].path.endswith("org=acct-77")


def test_a_renamed_placeholder_stays_fixed(acme, upstream):
    renamed = json.loads(json.dumps(paths()).replace("account", "org"))
    import_shop(renamed)
    upstream.default = data([])
    assert acme.call("widgets.list", {"org": "another"}).code == "invalid_arguments"
    assert acme.call("widgets.list").outcome == "ok"
    assert [sent.path.partition("?")[0] for sent in upstream.requests] == ["/hook/acct-77/widgets"]
