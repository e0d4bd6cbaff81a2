import json

import pytest

from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.samples import TEXT, body, openapi, operation, record


def tools(paths):
    return {each.identity: each for each in read_document(openapi(paths)).operations}


def test_a_text_that_several_methods_share_comes_after_what_each_does():
    ids = {"get": "retrieve", "put": "update", "patch": "partial_update", "delete": "destroy"}
    text = "Retrieve, update or delete a part."
    view = {method: {"operationId": f"parts_{ids[method]}", "description": text} for method in ids}
    assert [each.description for each in tools({"/api/parts/{id}/": view}).values()] == [
        f"{action} part. {text}" for action in ("Get", "Update", "Partially update", "Delete")
    ]


def test_a_summary_of_the_whole_path_is_no_title():
    found = tools({"/parts/{id}": {"summary": "Get a part", "get": {}, "delete": {}}})
    assert [each.title for each in found.values()] == ["Get part", "Delete part"]


@pytest.mark.parametrize(
    ("route", "operation_id", "summary", "details", "description"),
    [
        ("get /cards/{id}", "RetrieveTimecard", "RetrieveTimecard", "", "Retrieve timecard."),
        ("get /cards/{id}", "GetCardByGAN", "", "", "Get card by GAN."),
        ("get /cards", "findAllUsingGET_1", "findAll", "", "Find all cards."),
        ("get /cards", "CardsController_findAll", "", "", "Find all cards."),
        ("put /cards/{id}", "update_one_cards__id__put", "Update One", "", "Update card."),
        ("post /cards", "BankService_AddCard", "--- Cards ---", "", "Add card."),
        ("post /cards/{id}/cancel", "", "", "", "Cancel card."),
        ("get /cards/export", "exportCardList", "", "", "Export card list."),
        ("post /cards/sort", "sortList", "", "", "Sort list."),
        ("delete /cards/{id}", "", "", "List view of cards", "Delete card. List view of cards."),
        ("delete /cards/{id}", "", "Card detail", "", "Delete card. Card detail."),
        ("post /cards", "addCard", "", "Needs `admin`.", "Add card. Needs `admin`."),
        # These are good as they stand.
        ("delete /cards/{id}", "", "", "Removes a card.", "Removes a card."),
        ("delete /cards/{id}", "", "Shred a card", "", "Shred a card."),
        ("delete /cards/{id}", "", "删除卡片", "", "删除卡片."),
    ],
)
def test_a_description_opens_with_the_action(route, operation_id, summary, details, description):
    tool = operation(*route.split(), operationId=operation_id, summary=summary, description=details)
    assert tool.description == description
    if not details and summary != "Card detail":
        assert f"{tool.title}." == description


def test_graphql_fields_are_put_into_words():
    schema = b"""
    type Card { id: ID }
    type Query { card(id: ID): Card }
    type Mutation { "Needs a role." cardBulkDelete: Card, addCardAsync: Card, searchCards: Card }
    """
    found = read_document(schema).operations
    assert {each.name: each.description for each in found} == {
        "card.get": "Get card.",
        "card.bulk_delete": "Bulk delete card. Needs a role.",
        "card.add": "Add card.",
        "card.search": "Search cards.",
    }
    assert not any(each.looks_like_read for each in found)


def test_mcp_tools_are_put_into_words():
    listed = [
        {"name": "CardService_ListCards", "title": "ListCards"},
        {"name": "delete_card_cards__card_id__delete", "description": "Needs a role."},
        {"name": "send_card_async", "description": "Sends a card."},
    ]
    listing = {"tools": [each | {"inputSchema": {"type": "object"}} for each in listed]}
    found = read_document(json.dumps(listing).encode(), subject="bank").operations
    assert [(each.name, each.title, each.description) for each in found] == [
        ("bank.list_cards", "List cards", "List cards."),
        ("bank.delete_card", "Delete card", "Delete card. Needs a role."),
        ("bank.send_card", "Send card", "Sends a card."),
    ]


@pytest.mark.parametrize(
    ("path", "fields", "name"),
    [
        ("/pets/search", {}, "pets.search"),
        ("/pets/_search", {}, "pets.search"),
        ("/v1/pets:batchGet", {}, "pets.batch_get_pets"),
        ("/pets/list", {}, "pets.list"),
        ("/pets/{id}/query", {}, "pets.query"),
        ("/search/pets", {"tags": ["pets"]}, "pets.search"),
        ("/pet-lookup", {"tags": ["pets"]}, "pets.lookup"),
        ("/api/pets/search/", {"operationId": "pets_search_create"}, "pets.search"),
        ("/pets/search", {"operationId": "postSearch"}, "pets.search"),
        ("/pets/search", {"operationId": "petSearch"}, "pets.search"),
        ("/pets/by-chip", {"operationId": "RetrievePetByChip"}, "pets.retrieve_by_chip"),
        ("/rates", {"summary": "Get the rates for a parcel"}, "rates.get"),
        ("/pets/{id}/rates", {"summary": "Get the rates for a pet"}, "pets.get_rates"),
        ("/pets/{id}/price", {"summary": "Calculate a price"}, "pets.calculate_price"),
        ("/pets/check-availability", {}, "pets.check_availability"),
    ],
)
def test_a_lookup_by_post_is_named_as_one_and_proposed_but_stays_a_write(path, fields, name):
    tool = operation("post", path, **fields)
    assert (tool.name, tool.looks_like_read, tool.access) == (name, True, "write")


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/pets", {}),
        ("/pets/search-and-replace", {}),
        ("/pets/search", {"operationId": "searchReplace"}),
        ("/pets/{id}/check-in", {}),
        ("/pets/get-or-create", {}),
        ("/pets/find", {"description": "Finds a pet, or creates it."}),
        ("/pets/find", {"description": "Finds a pet. A pet that is missing will be created."}),
        ("/pets/search", {"summary": "Save a search"}),
        ("/pets/search", {"operationId": "createSearch"}),
        ("/query/execute", {}),
        ("/query", {"requestBody": body(record(query=TEXT))}),
        ("/databases/{id}/query", {"requestBody": body(record(sql=TEXT))}),
        ("/graphql", {"operationId": "query"}),
        ("/saved-search", {}),
        ("/search/reindex", {}),
        ("/search/jobs", {}),
        ("/price-list", {}),
        ("/lists/{id}", {"operationId": "listUpdate"}),
        ("/lists/{id}/share", {"operationId": "listShare"}),
        ("/lists/{id}/items", {"operationId": "list_items_post"}),
        ("/filters", {"operationId": "filters_create"}),
        ("/pets/{id}/list", {}),
        ("/feeds/{id}/fetch", {}),
        ("/messages/{id}/read", {}),
        ("/stock/count", {}),
        ("/invoices/{id}/validate", {}),
        ("/auth", {"operationId": "getToken"}),
    ],
)
def test_what_may_change_data_is_not_proposed(path, fields):
    assert not operation("post", path, **fields).looks_like_read


def test_a_post_beside_put_and_patch_of_one_record_updates_it():
    found = tools({"/settings": {"post": {}, "put": {}, "patch": {}}})
    assert found["POST /settings"].title == "Update settings"


def test_a_collection_that_is_called_search_is_no_lookup():
    found = tools({"/user/search": {"post": {}}, "/user/search/{id}": {"delete": {}}})
    made = found["POST /user/search"]
    assert (made.name, made.looks_like_read) == ("user.create_search", False)
