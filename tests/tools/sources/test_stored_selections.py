"""Tools that were stored with actions in their default selections."""

import json
from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from relayport_tools.sources.importing.changes import edit_tool
from relayport_tools.sources.models import Source
from tests.fixtures.calls import TESTER
from tests.tools.sources.shop import connect, data

MIGRATION = "0004_default_selections"
SDL = b"""
type Crate { id: ID! deletedAt: String delete(dryRun: Boolean): Boolean }
type CrateOps { rename(id: ID!): Crate removeAll: Int }
type Problem { text: String dismiss: Boolean }
type Made { crate: Crate ops: CrateOps errors: [Problem] }
type Query { crate: Crate }
type Mutation { crates: CrateOps createCrate: Made }
"""
CRATE = "{ id deletedAt delete }"


def stored(identity, selection, error_fields=None):
    root, field = identity.split(".")
    binding = {"kind": "graphql", "root": root, "field": field, "selection": selection}
    return json.dumps(
        {
            "identity": identity,
            "access": "read" if root == "query" else "write",
            "title": "Sample",
            "description": "A sample.",
            "input_schema": {"type": "object", "properties": {}},
            "output_schema": {"type": "object", "properties": {"id": {}, "delete": {}}},
            "paging": None,
            "binding": binding | {"connection": "", "error_fields": error_fields or {}},
        }
    )


@pytest.mark.parametrize("document", [SDL, b"unreadable"], ids=["schema", "no schema"])
def test_the_migration_takes_actions_out_of_default_selections(acme, source, receiver, document):
    crates = Source.objects.create(name="crates", kind="graphql", document=document)
    made = f"{{ crate {CRATE} ops {{ removeAll }} }}"
    for name, *operation in [
        ("crates.get", "query.crate", CRATE),
        ("crates.gone", "query.box", CRATE),
        ("crates.create", "mutation.createCrate", made, {"errors": "{ text dismiss }"}),
        ("crates.bare", "mutation.crates", "{ removeAll }"),
        ("crates.own", "mutation.crates", "{ removeAll }"),
    ]:
        crates.tools.create(name=name, identity=operation[0], imported_json=stored(*operation))
    own = stored("mutation.crates", "{ gone: removeAll }")
    crates.tools.filter(name="crates.own").update(selection="gone: removeAll", selected_json=own)
    connect(acme, crates, receiver.url, fixed_arguments={})
    receiver.default = data({"data": {"crate": {}, "box": {}, "createCrate": {}, "crates": {}}})

    def sent(name):
        assert acme.call(name).outcome == "ok"
        return receiver.requests[-1].json()["query"]

    assert sent("crates.get") == f"query {{ crate {CRATE} }}"
    then = MigrationLoader(connection).project_state(("relayport_sources", MIGRATION)).apps
    migration = import_module(f"relayport_tools.sources.migrations.{MIGRATION}")
    migration.mend_selections(then, connection.schema_editor())

    refused = acme.call("crates.bare")
    assert (refused.outcome, len(receiver.requests)) == ("conflict", 1)
    assert "only groups other operations" in refused.message
    assert sent("crates.get") == "query { crate { id deletedAt } }"
    assert sent("crates.gone") == "query { box { id deletedAt } }"
    assert sent("crates.create") == (
        "mutation { createCrate { crate { id deletedAt } errors { text } } }"
    )
    assert sent("crates.own") == "mutation { crates { gone: removeAll } }"
    assert crates.tools.get(name="crates.get").operation.output_schema["properties"] == {"id": {}}
    if document == SDL:
        edit_tool(TESTER, crates.tools.get(name="crates.bare"), selection="removeAll")
        assert "removeAll" in sent("crates.bare")
