from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayport.sdk import InvalidArguments, NotFound, ToolError, Toolset
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.authoring.definitions import DefinitionError
from relayport_tools.catalogue import registry
from tests.platform.sdk.desk import OURS, THEIRS
from tests.platform.sdk.desk.models import Comment, Company, Ticket

NEW = {"code": "t-2", "name": "Blue screen"}


def test_a_record_shows_the_listed_fields_in_the_contracts_formats(desk):
    extras = {"fee": 19.99, "due_at": "2026-03-01T01:00:00Z", "labels": [7]}
    created = desk.call("tickets.create", NEW | extras)

    assert (created["id"], created["message"]) == ("t-2", "Ticket t-2 created.")
    assert created["record"] == desk.call("tickets.get", {"code": "t-2"})
    assert created["record"] == NEW | {
        "status": "open",
        "priority": 2,
        "fee": {"amount": 19.99, "currency": "CNY"},
        "due_at": "2026-03-01T09:00:00+08:00",
        "labels": [7],
        "door_code": "",
    }
    stored = Ticket.objects.get(code="t-2")
    assert (stored.company_id, stored.fee) == (7, Decimal("19.99"))


def test_the_schema_follows_the_model(desk):
    schema = registry.find("tickets.create").input_schema
    assert schema["required"] == ["name", "code"]
    assert schema["properties"]["name"] == {"type": "string", "maxLength": 50}
    assert schema["properties"]["status"] == {"type": "string", "enum": ["open", "closed"]}
    assert schema["properties"]["priority"]["description"] == "1: High; 2: Normal"
    assert schema["properties"]["fee"] == {"type": "number", "description": "In CNY."}


def test_an_update_changes_only_what_it_names_and_only_our_row(desk):
    desk.call("tickets.update", {"code": "t-1", "due_at": "2026-03-01T09:00:00"})
    record = desk.call("tickets.update", {"code": "t-1", "status": "closed"})["record"]
    assert (record["name"], record["due_at"]) == ("Ours printer", "2026-03-01T09:00:00+08:00")
    assert desk.call("tickets.update", {"code": "t-1", "due_at": None})["record"]["due_at"] is None
    assert dict(Ticket.objects.values_list("company", "status")) == {7: "closed", 8: "open"}


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("create", NEW | {"internal_note": "x"}, "internal_note"),
        ("create", NEW | {"company": 8}, "company"),
        ("create", NEW | {"code": "t-1"}, "already exists"),
        ("create", NEW | {"code": "not a slug"}, "code: "),
        ("create", NEW | {"fee": 0.001}, "fee: "),
        ("create", NEW | {"labels": [8]}, "labels: "),
        ("create", NEW | {"status": "closed", "priority": 1}, "urgent"),
        ("update", {"code": "t-1"}, "at least one"),
        ("search", {"due_at__gte": "soon"}, "due_at__gte: "),
        ("comment_create", {"ticket": THEIRS, "name": "Hello"}, "ticket: "),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(desk, tool, arguments, named):
    with pytest.raises(InvalidArguments, match=named):
        desk.call(f"tickets.{tool}", arguments)
    assert (Ticket.objects.count(), Comment.objects.count()) == (2, 0)


def test_search_by_words_and_filters(desk):
    desk.call("tickets.create", NEW | {"due_at": "2026-03-01T09:00:00", "labels": [7]})

    def found(**arguments):
        return [item["code"] for item in desk.call("tickets.search", arguments)["items"]]

    assert found() == found(status="open") == found(query=" ") == ["t-2", "t-1"]
    assert found(query="SCREEN t-2") == found(labels=7) == ["t-2"]
    assert found(due_at__gte="2026-03-01T09:00:00+08:00") == ["t-2"]
    assert found(query="%") == found(query="theirs") == found(status="closed") == []


def test_a_page_costs_the_same_queries_however_long(desk, django_assert_max_num_queries):
    Ticket.objects.bulk_create(Ticket(company_id=7, code=f"n-{n}") for n in range(30))
    with django_assert_max_num_queries(4):  # Rows, their labels, and the test's savepoint.
        first = desk.call("tickets.search")
    rest = desk.call("tickets.search", {"cursor": first["next_cursor"]})
    assert len({item["code"] for item in first["items"] + rest["items"]}) == 31
    assert rest["next_cursor"] is None


def test_a_child_belongs_to_its_parents_tenant(desk):
    theirs = Comment.objects.create(ticket_id=THEIRS, name="Private")
    ours = desk.call("tickets.comment_create", {"ticket": OURS, "name": "Hello"}, actor="ann")

    assert desk.call("tickets.comment_search")["items"] == [ours["record"]]
    assert ours["record"]["author"] == "ann"
    for key in (str(theirs.pk), "not a uuid"):
        with pytest.raises(NotFound):
            desk.call("tickets.comment_update", {"id": key, "name": "Mine"})
    with pytest.raises(InvalidArguments, match="ticket"):
        desk.call("tickets.comment_update", {"id": ours["id"], "ticket": THEIRS})


def test_a_sensitive_field_stays_out_of_the_log(desk):
    assert desk.call("tickets.create", NEW | {"door_code": "sesame"})["record"]["door_code"]
    logged = str(AuditEntry.objects.filter(tool="tickets.create").values().get())
    assert "Blue screen" in logged
    assert "sesame" not in logged


ODD_VALUES = st.sampled_from(
    [None, True, "", " ", -1, 2**63, 1e308, "0001-01-01T00:00:00", "9999-12-31T23:59:59-12:00"]
) | st.sampled_from([[], [2**63], [None], {}, "x" * 3000, "7", "NaN"])


@pytest.mark.parametrize("domain", ["tickets", "api"])
@given(data=st.data())
def test_no_argument_causes_a_server_error(desk, domain, data):
    tool = registry.find(f"{domain}.{data.draw(st.sampled_from(['search', 'create', 'update']))}")
    fields = tool.input_schema["properties"]
    fair = {"code": "t-1", "id": OURS} if "update" in tool.name else NEW | {"company": 7}
    arguments = {name: value for name, value in fair.items() if name in fields}
    arguments[data.draw(st.sampled_from(sorted(fields)))] = data.draw(ODD_VALUES)
    try:
        desk.call(tool.name, arguments, actor="ann")
    except ToolError as error:
        assert error.status < 500
    assert desk.call(f"{domain}.search", actor="ann")["items"]
    Ticket.objects.filter(code="t-2").delete()


@pytest.mark.parametrize(
    ("model", "options", "named"),
    [
        (Ticket, {"fields": "__all__"}, "name each field"),
        (Ticket, {"fields": ["nmae"]}, "nmae"),
        (Ticket, {"tenant": "customer"}, "customer"),
        (Ticket, {"tenant": "labels__company"}, "foreign keys only"),
        (Ticket, {"writable": ["company"]}, "cannot set company"),
        (Ticket, {"writable": ["id"]}, "cannot set id"),
        (Ticket, {"lookup": "name"}, "must be unique"),
        (Ticket, {"filters": ["company__name"]}, "company__name"),
        (Ticket, {"actions": ["delete"]}, "no such action"),
        (Ticket, {"actions": ["create"]}, "need writable"),
        (Ticket, {"sensitive": ["dor_code"]}, "dor_code"),
        (Ticket, {"sensitiv": ["name"]}, "sensitiv"),
        (Ticket, {"fields": ["fee"], "money": {"fee": "yuan"}}, "yuan"),
        (Comment, {"tenant": "ticket__company", "writable": ["name"]}, "needs ticket"),
        (Company, {"tenant": "id", "writable": ["name"]}, "cannot be created"),
    ],
)
def test_a_wrong_declaration_is_refused_by_name(model, options, named):
    with pytest.raises(DefinitionError, match=f"wrong, {model.__name__}: .*{named}"):
        Toolset("wrong").add_model(model, **{"tenant": "company", "fields": ["name"]} | options)
