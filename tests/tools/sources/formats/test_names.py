import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.samples import (
    TEXT,
    array,
    openapi,
    operation,
    parameter,
    query_of,
    returning,
    sent,
)


def names(paths, **options):
    return {
        each.identity: each.name for each in read_document(openapi(paths), **options).operations
    }


@pytest.mark.parametrize(
    ("route", "tag", "operation_id", "name"),
    [
        (
            "put /PurchaseOrders",
            "Accounting",
            "createPurchaseOrders",
            "purchase.create_orders",
        ),
        ("get /Calls/{Sid}.json", "Api20100401Call", "FetchCall", "call.get"),
        ("get /v1/plans/{plan}", None, "GetPlansPlan", "plans.get"),
        ("get /notes/{id}", None, "read_note_notes__id__get", "notes.read"),
        ("post /repos/{id}/fork", "repos", "repos/create-fork", "repos.create_fork"),
        ("get /goods/{id}", "商品", "查询", "goods.get"),
        ("get /", None, None, "api.get"),
        ("get /pets/{id}", "pet-controller", "findPetUsingGET_1", "pet.find"),
        ("get /pets/{id}", "pet-resource", "getPet_12", "pet.get"),
        ("get /pets", "Pets", "PetsController_findAll", "pets.find_all"),
        ("get /v1/pets/{id}", "PetService", "PetService_GetPet", "pet.get"),
        ("post /v1/pets/{id}:feed", "ZooService", "zoo.v1.ZooService.FeedPet2", "zoo.feed_pet2"),
        ("post /api/Pets", "Pets", "Pets_CreateAsync", "pets.create"),
        ("post /pets/async", "Pets", "createPetAsync", "pets.create_async"),
        ("delete /pets/{id}", "Pets", "9f86d081884c7d659a2feaa0c55ad015", "pets.delete"),
        ("post /pets/{id}/feed", "Pets", "feedPet_a3f9c1d2", "pets.feed"),
        ("get /api/v1/pets/{pet_id}", "pets", "get_pet_api_v1_pets__pet_id__get", "pets.get"),
        ("delete /api/v1/pets/{id}/", "api", "api_v1_pets_destroy", "pets.delete"),
        ("get /api/v1/pets/{id}/", "v1", "v1_pets_retrieve_2", "pets.get"),
        ("patch /pets/toy/{id}/", "pets", "pets_toy_partial_update", "pets.patch_toy"),
        ("delete /pets/", "pets", "pets_bulk_destroy", "pets.bulk_delete_pets"),
        ("post /pets/{id}/feed/", "pets", "pets_feed_create", "pets.feed"),
        ("get /api/pets", "Pet", "api_pets_get_collection", "pet.get"),
        ("post /pets", "Pet", "pets.store", "pet.create"),
        ("get /api/pets/{id}", "Endpoints", "getApiPetsId", "pets.get"),
        ("get /api/v4/pets/{id}/toys", "pets", "getApiV4PetsIdToys", "pets.get_toys"),
        ("get /api/pets/{petId}/toys", "Endpoints", "getApiPetsPetIdToys", "pets.get_toys"),
        ("post /pets/toys", "pets", "shop_toys_post", "pets.create_toy"),
        ("post /feed/{id}/likes", "feed", "like_post", "feed.like_post"),
        ("delete /wp/v2/pets/{id}", "wp/v2", None, "pets.delete"),
        ("delete /api/v3/petfood/{id}", "PetFood", None, "pet_food.delete"),
        ("post /api-keys", "API Keys", "createApiKey", "api_keys.create"),
        ("post /pets/update/{id}", None, None, "pets.update"),
        ("post /pets/lists", "pets", "createWishList", "pets.create_wish_list"),
    ],
)
def test_names_are_readable(route, tag, operation_id, name):
    assert operation(*route.split(), tags=[tag], operationId=operation_id).name == name


def test_the_names_in_the_docs_are_those_given():
    page = (Path(__file__).parents[4] / "docs" / "api-documents.md").read_text()
    rows = [line for line in page.splitlines() if re.match(r"\| `[A-Z]+ /", line)]
    assert rows
    for row in rows:
        route, tag, operation_id, name = (cell.strip(" `") for cell in row.strip("|").split("|"))
        assert operation(*route.split(), tags=[tag], operationId=operation_id).name == name


def test_a_list_is_named_and_described_as_one():
    tool = operation(
        path="/tickets",
        summary="Open <b>tickets</b>",
        description="See [the guide](https://example.org).",
        responses=returning(array({"properties": {"id": TEXT, "state": TEXT}})),
    )
    assert (tool.name, tool.title) == ("tickets.list", "Open tickets")
    assert (
        tool.description == "Open tickets. See the guide. Returns a page of items with id, state."
    )


def test_earlier_names_are_kept_and_never_handed_on():
    same = {"get": {"tags": ["pets"], "operationId": "find"}}
    before = names({"/pets/all": same, "/gone": {"get": {}}})
    after = names({"/pets": same, "/pets/all": same, "/gone/": {"get": {}}}, given=before)
    assert after["GET /pets/all"] == before["GET /pets/all"] == "pets.find"
    assert len({*before.values(), *after.values()}) == 4


def test_a_numbered_id_yields_to_the_plain_one_and_is_named_by_its_path():
    paths = {
        "/pets/toys": {"get": {"tags": ["pets"], "operationId": "findAll_1"}},
        "/pets/by/age": {"get": {"tags": ["pets"], "operationId": "findAll"}},
    }
    assert names(paths) == {"GET /pets/toys": "pets.get_toys", "GET /pets/by/age": "pets.find_all"}


def test_a_name_is_not_one_that_is_taken_once_dots_are_underscores():
    paths = {"/a": {"get": {"tags": ["gift card"], "operationId": "show"}}}
    assert names(paths) == {"GET /a": "gift_card.show"}
    assert names(paths, taken=["gift.card_show"]) != names(paths)


WORDING = (
    st.text("aB_1 -/{}é订", max_size=6)
    | st.text("abC_", min_size=60, max_size=90)
    | st.just("jobs")
)


@given(st.dictionaries(WORDING, st.tuples(WORDING, WORDING), min_size=1, max_size=8))
def test_names_are_legal_unique_and_independent_of_order(routes):
    paths = {
        f"/{path}": {method: {"tags": [tag], "operationId": name} for method in ("get", "post")}
        for path, (tag, name) in routes.items()
    }
    found = names(paths)
    assert found == names(dict(reversed(paths.items())))
    assert len({name.replace(".", "_") for name in found.values()}) == 2 * len(paths)
    for name in found.values():
        assert re.fullmatch(r"(?!jobs\.)[a-z][a-z0-9_]{1,23}\.[a-z][a-z0-9_]{1,39}", name)
        assert len(f"{name}_v2") <= 64


def test_comparisons_in_parameter_names_stay_apart():
    tool = operation(
        parameters=[parameter(name) for name in ("DateSent", "DateSent<", "DateSent>")]
    )
    request = sent(tool, {"DateSent": "a", "DateSent_lt": "b", "DateSent_gt": "c"})
    assert query_of(request) == {"DateSent": "a", "DateSent<": "b", "DateSent>": "c"}


@given(
    st.sets(
        st.text("a[]<$ 名_", min_size=1, max_size=3) | st.text("ab", min_size=64, max_size=70),
        max_size=8,
    )
)
def test_every_parameter_has_a_legal_argument_that_reaches_it(spellings):
    tool = operation(parameters=[parameter(name) for name in spellings])
    arguments = {each.argument: each.name for each in tool.binding.parameters}
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", argument) for argument in arguments)
    assert query_of(sent(tool, arguments)) == {name: name for name in spellings}
