"""No default selection runs an action, and operations in namespaces are tools."""

import json

import graphql
import pytest

from relayport_tenants.base import errors
from relayport_tools.pipeline.verdict import UnknownButAnswering
from relayport_tools.sources.importing.documents import Selections, read_document
from tests.tools.sources.formats.samples import call, reply

SDL = """
type Crate { id: ID! name: String delete(dryRun: Boolean): Boolean relabel(text: String!): Crate }
type Renamed { crate: Crate ops: CrateOps mutation: Mutation undo: Boolean clearErrors: Int }
type CrateOps { rename(id: ID!): Renamed removeAll: Int compact: CrateOps lids: Lids }
type Lids { polish(id: ID!): Boolean everything: Int }
type Shelf { rename(id: ID!, accountId: ID): Boolean }
type CrateQueries { byId(id: ID!): Crate all(limit: Int, offset: Int): [Crate] purge: Int }
type Depot { name: String crates: CrateQueries }
type CreateLidMutation { ok: Boolean name: String }
type Query { crate(id: ID!): Crate depot: Depot tools: CrateOps }
type Mutation {
  crates: CrateOps
  crate(id: ID!): Crate
  shelf(id: ID!, accountId: ID): Shelf
  createCrate(name: String!): Crate
  duplicateCrate(id: ID!): CrateOps
  createLid: CreateLidMutation
}
"""
SCHEMA = graphql.build_schema(SDL)
DOCUMENT = read_document(SDL.encode())
TOOLS = {each.identity: each for each in DOCUMENT.operations}


def run(tool, arguments, **options):
    """The result, and each field that the server ran with its arguments."""
    ran = []

    def resolve(source, info, **given):
        ran.append((info.field_name, given))
        if graphql.is_list_type(info.return_type):
            return [{}]
        return 1 if graphql.is_leaf_type(graphql.get_named_type(info.return_type)) else {}

    def server(request):
        asked = json.loads(request.body)
        done = graphql.graphql_sync(
            SCHEMA, asked["query"], variable_values=asked["variables"], field_resolver=resolve
        )
        assert not done.errors
        return reply(done.formatted)

    return call(tool, arguments, server, **options)[0], ran


def test_each_tool_runs_its_own_fields_and_no_other_action():
    extra = {}
    for identity, tool in TOOLS.items():
        _result, ran = run(tool, dict.fromkeys(tool.input_schema.get("required", ()), "1"))
        names, route = list(dict(ran)), identity.split(".")[1:]
        assert names[: len(route)] == route
        assert (tool.access == "write") == identity.startswith("mutation")
        extra[identity] = " ".join(names[len(route) :])
    assert extra == {
        "query.crate": "id name",
        "query.depot": "name",
        "query.depot.crates": "all id name",
        "query.depot.crates.byId": "id name",
        "query.depot.crates.all": "id name",
        "mutation.crates.rename": "crate id name",
        "mutation.crates.removeAll": "",
        "mutation.crates.compact": "",
        "mutation.crates.lids.polish": "",
        "mutation.crates.lids.everything": "",
        "mutation.crate.delete": "",
        "mutation.crate.relabel": "id name",
        "mutation.shelf.rename": "",
        "mutation.createCrate": "id name",
        "mutation.duplicateCrate": "",
        "mutation.createLid": "name ok",
    }
    skipped = {each.operation for each in DOCUMENT.skipped}
    assert {"query.depot.crates.purge", "query.tools.removeAll"} <= skipped


@pytest.mark.parametrize(
    ("field", "identity"),
    [
        ("book(id: ID!): BookMutation", "mutation.book.retitle"),
        ("bookMutations: BookOps", "mutation.bookMutations.retitle"),
        ("bookShelf(id: ID!): BookOps", "mutation.bookShelf"),
        ("order(productId: ID!): Order", "mutation.order"),
        ("note(text: String!): UserActions", "mutation.note"),
    ],
)
def test_a_namespace_is_told_from_a_mutation(field, identity):
    sdl = f"""
        type BookMutation {{ retitle(title: String!): Boolean }}
        type BookOps {{ retitle(title: String!): Boolean }}
        type Order {{ id: ID! cancel: Boolean }}
        type UserActions {{ id: ID! text: String }}
        type Mutation {{ {field} }}
    """
    assert [each.identity for each in read_document(sdl.encode()).operations] == [identity]


def selection_with(field):
    sdl = f"""
        scalar DateTime
        type Refund {{ id: ID! }}
        type Money {{ amount: Float }}
        type DropPayload {{ count: Int }}
        type Rights {{ delete: Boolean }}
        type Detail {{ size: Int {field} }}
        type Crate {{ id: ID! detail: Detail details: [Detail] {field} }}
        union Found = Crate | Detail
        type Made {{ crate: Crate {field} }}
        type Query {{ crate: Crate crates: [Crate] found: Found }}
        type Mutation {{ createCrate: Made dropCrate(id: ID!): DropPayload }}
    """
    operations = read_document(sdl.encode()).operations
    return " ".join(each.binding.selection for each in operations).split()


@pytest.mark.parametrize(
    "field",
    [
        "delete: Boolean",
        "delete: ID",
        "archive: Crate",
        "removeAll: Int",
        "remove_all_by_owner: Int",
        "softDelete: String",
        "markAsRead: Boolean",
        "incrementCount: Int",
        "regenerateToken: String",
        "sendInvoice: String",
        "refund(amount: Float): Refund",
        "close: Boolean",
        "closeAll: Int",
        "cacheClear: Boolean",
        "frob(dryRun: Boolean): Int",
        "frob(times: Int): Boolean",
        "frob: DropPayload",
        "frob: Mutation",
        '"Deletes the crate." frob: Int',
    ],
)
def test_an_action_is_selected_nowhere(field):
    assert field.split('" ')[-1].split(":")[0].split("(")[0] not in selection_with(field)


@pytest.mark.parametrize(
    "field",
    [
        "deletedAt: DateTime",
        "canDelete: Boolean",
        "viewerCanDelete: Boolean",
        "refunds: [Refund]",
        "refund: Refund",
        "refundAmount: Money",
        "archived: Boolean",
        "cancelReason: String",
        "cancelAtPeriodEnd: Boolean",
        "deleteBranchOnMerge: Boolean",
        "createTime: DateTime",
        "publishDate(format: String): String",
        "resetAt: DateTime",
        "lastUpdate: DateTime",
        "refreshToken: String",
        "syncEnabled: Boolean",
        "close: Float",
        "open: Boolean",
        "settings: String",
        "rights: Rights",
    ],
)
def test_data_that_sounds_like_an_action_stays(field):
    assert field.split(":")[0].split("(")[0] in selection_with(field)


def test_a_namespace_gets_its_own_arguments_and_the_fixed_ones():
    tool = TOOLS["mutation.shelf.rename"]
    assert (tool.name, tool.input_schema["required"]) == ("shelf.rename", ["shelf_id", "id"])
    arguments = {"shelf_id": "s", "id": "c", "shelf_accountId": "theirs"}
    result, ran = run(tool, arguments, fixed={"accountId": "ours"})
    assert ran == [
        ("shelf", {"id": "s", "accountId": "ours"}),
        ("rename", {"id": "c", "accountId": "ours"}),
    ]
    assert result.record_id == "c"


def test_an_admin_may_select_anything_under_a_namespace():
    tool = Selections(SDL.encode()).apply(TOOLS["mutation.crates.rename"], "undo")
    assert run(tool, {"id": "1"})[0].data == {"undo": True}


def failure(*path):
    error = {"message": "No.", "path": path, "extensions": {"code": "FORBIDDEN"}}
    return {"data": {"crates": {"rename": None}}, "errors": [error]}


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (failure("crates", "rename"), errors.Forbidden),
        (failure("crates") | {"data": None}, errors.Forbidden),
        (failure("crates", "rename", "crate"), UnknownButAnswering),
        ({"data": {"crates": None}}, errors.NotFound),
        ({"data": {"crates": {}}}, errors.UpstreamError),
    ],
)
def test_verdicts_allow_for_the_namespace(answer, kind):
    with pytest.raises(errors.ToolError) as raised:
        call(TOOLS["mutation.crates.rename"], {"id": "1"}, reply(answer))
    assert type(raised.value) is kind
