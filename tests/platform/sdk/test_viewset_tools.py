from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import User
from rest_framework import serializers, viewsets
from rest_framework.response import Response

from relayport.sdk import (
    Conflict,
    Forbidden,
    InvalidArguments,
    NotFound,
    RateLimited,
    ToolError,
    Toolset,
)
from relayport_tools.authoring.definitions import DefinitionError
from relayport_tools.catalogue import registry
from tests.platform.sdk.desk import OURS, THEIRS
from tests.platform.sdk.desk.api import TicketViewSet
from tests.platform.sdk.desk.models import Ticket

NEW = {"company": 7, "code": "t-2", "name": "Blue screen"}


def test_the_viewset_runs_as_the_mapped_user(desk):
    created = desk.call(
        "api.create", NEW | {"fee": 0.1, "due_at": "2026-03-01T01:00Z"}, actor="sue"
    )

    assert Ticket.objects.get(pk=created["id"]).owner.username == "sue@7"
    record = desk.call("api.get", {"id": created["id"]}, actor="bob")
    assert record == created["record"]
    assert (record["shout"], record["fee"], record["due_at"]) == (
        "BLUE SCREEN",
        {"amount": 0.1, "currency": "CNY"},
        "2026-03-01T09:00:00+08:00",
    )
    desk.call("api.update", {"id": created["id"], "name": "Black screen"}, actor="sue")
    assert Ticket.objects.get(pk=created["id"]).name == "Black screen"
    assert desk.call("api.delete", {"id": created["id"]}, actor="sue")["id"] == created["id"]
    assert Ticket.objects.count() == 2


@pytest.mark.parametrize(
    ("tool", "arguments", "actor", "error", "named"),
    [
        ("create", NEW, "bob", Forbidden, "do not have permission"),
        ("update", {"id": OURS, "name": "x"}, "sue", Forbidden, "Only its owner"),
        ("close", {"id": OURS}, "ann", Forbidden, "do not have permission"),
        ("search", {}, "stranger", Forbidden, "no active account"),
        ("search", {}, None, Forbidden, "who is asking"),
        ("unchecked_search", {}, "not a number", Forbidden, "no active account"),
        (
            "unchecked_create",
            {"company_id": 8, "code": "x", "name": "x"},
            None,
            Forbidden,
            "tenant",
        ),
        ("unchecked_update", {"id": OURS, "company_id": 8}, None, Forbidden, "tenant"),
        ("get", {"id": THEIRS}, "ann", NotFound, "No such record"),
        ("update", {"id": THEIRS, "name": "x"}, "ann", NotFound, "No such record"),
        ("create", NEW | {"name": "spam"}, "ann", InvalidArguments, "name: No spam"),
        ("create", NEW | {"company": 8}, "ann", InvalidArguments, "company: "),
        ("search", {"fee_min": "cheap"}, "ann", InvalidArguments, "fee: "),
        ("close", {"id": OURS, "then": "refuse"}, "sue", Conflict, "It is locked"),
        ("close", {"id": OURS, "then": "invalid"}, "sue", InvalidArguments, "then: Not so"),
        ("close", {"id": OURS, "then": "throttle"}, "sue", RateLimited, "7 seconds"),
        ("close", {"id": OURS, "then": "crash"}, "sue", ToolError, "Reference"),
        # The permission check stepped out of tenant scope; the handler must be back inside.
        ("close", {"id": OURS, "then": "stray"}, "sue", ToolError, "Reference"),
    ],
)
def test_a_refusal_has_the_contracts_code_and_changes_nothing(
    desk, tool, arguments, actor, error, named
):
    before = list(Ticket.objects.order_by("pk").values())
    with pytest.raises(error, match=named):
        desk.call(f"api.{tool}", arguments, actor=actor)
    assert list(Ticket.objects.order_by("pk").values()) == before


def test_an_inactive_user_is_refused(desk):
    User.objects.update(is_active=False)
    with pytest.raises(Forbidden):
        desk.call("api.search", actor="ann")


def test_an_extra_action_has_its_own_permissions_and_serializer(desk):
    tool = registry.find("api.close")
    assert (tool.description, [*tool.input_schema["properties"]]) == (
        "Close a ticket.",
        ["id", "then"],
    )
    assert desk.call("api.close", {"id": OURS}, actor="sue")["record"] == ["closed"]
    assert Ticket.objects.get(pk=OURS).status == "closed"


@pytest.mark.parametrize(("status", "code"), [(409, "conflict"), (200, "internal_error")])
def test_the_projects_exception_handler_may_refuse_but_not_succeed(desk, settings, status, code):
    settings.REST_FRAMEWORK = {"EXCEPTION_HANDLER": lambda *_: Response({"why": "No."}, status)}
    with pytest.raises(ToolError) as raised:
        desk.call("api.close", {"id": OURS, "then": "crash"}, actor="sue")
    assert (raised.value.code, Ticket.objects.get(pk=OURS).status) == (code, "open")


def test_the_viewsets_filters_are_the_arguments_of_search(desk):
    extras = {"fee": 5, "status": "closed", "due_at": "2026-03-01T01:00Z", "labels": [7]}
    desk.call("api.create", NEW | extras, actor="ann")

    def found(**arguments):
        return [item["code"] for item in desk.call("api.search", arguments, actor="bob")["items"]]

    assert found() == found(code__in="t-1,t-2") == found(ordering="-fee") == ["t-2", "t-1"]
    assert found(status="closed") == found(fee_min=1) == found(search="blue") == ["t-2"]
    assert found(labels=[7]) == found(overdue=True) == ["t-2"]
    assert found(overdue=False) == ["t-1"]


def walk(desk, tool, arguments, between_pages=lambda: None):
    cursor = None
    while True:
        page = desk.call(tool, arguments | {"limit": 4, "cursor": cursor}, actor="bob")
        yield from (item["code"] for item in page["items"])
        if not (cursor := page["next_cursor"]):
            return
        between_pages()


@pytest.fixture
def codes(desk):
    due = [None, datetime(2026, 3, 1, tzinfo=UTC)]
    Ticket.objects.bulk_create(
        Ticket(company_id=7, code=f"n-{n}", fee=n % 3, due_at=due[n % 2]) for n in range(11)
    )
    return sorted(Ticket.objects.filter(company=7).values_list("code", flat=True))


@pytest.mark.parametrize("ordering", [None, "fee", "-fee", "due_at"])
def test_pages_hold_each_row_once_in_any_order(desk, codes, ordering):
    assert sorted(walk(desk, "api.search", {"ordering": ordering})) == codes


def test_rows_added_meanwhile_do_not_shift_the_pages(desk, codes):
    def add():
        Ticket.objects.create(company_id=7, code=f"late-{Ticket.objects.count()}", fee=-1)

    assert sorted(walk(desk, "api.search", {"ordering": "fee"}, add)) == codes


def test_a_plain_list_is_paged_too(desk, codes):
    assert sorted(walk(desk, "api.codes", {})) == codes


def declared(viewset, **options):
    toolset = Toolset("sample")
    toolset.add_viewset(viewset, user=lambda tenant, actor: None, **options)
    return {tool.name.removeprefix("sample."): tool for tool in toolset.tools}


def test_only_what_the_viewset_allows_is_offered_and_never_delete_unasked():
    class NoPatch(TicketViewSet):
        http_method_names = ["get", "post"]

    assert [*declared(TicketViewSet)] == ["search", "get", "create", "update"]
    assert [*declared(NoPatch)] == ["search", "get", "create"]
    with pytest.raises(DefinitionError, match=r"no such action: list\. It has search"):
        declared(TicketViewSet, actions=["list"])


def test_a_serializer_that_needs_a_real_request_is_named_with_the_way_out():
    class Needy(TicketViewSet):
        def get_serializer_class(self):
            return self.request.user.profile.serializer

    with pytest.raises(DefinitionError, match="swagger_fake_view"):
        declared(Needy)
    assert declared(Needy, actions=["get"], serializers={"get": TicketViewSet.serializer_class})


def test_schemas_of_nested_secret_and_reshaped_fields():
    class Line(serializers.Serializer):
        quantity = serializers.IntegerField(min_value=1, help_text="How many.")

        def to_representation(self, line):
            return "anything"

    class Order(serializers.Serializer):
        lines = Line(many=True, max_length=5)
        password = serializers.CharField(write_only=True, required=False)
        scan = serializers.FileField(required=False)

    class Orders(viewsets.ModelViewSet):
        serializer_class = Order

    tools = declared(Orders)
    arguments = tools["create"].input_schema["properties"]
    quantity = {"type": "integer", "minimum": 1, "description": "How many."}
    assert arguments["lines"]["items"]["properties"] == {"quantity": quantity}
    assert (arguments["password"]["x-sensitive"], "scan" in arguments) == (True, False)
    shown = tools["get"].output_schema["properties"]
    assert ("password" in shown, "type" in shown["lines"]["items"]) == (False, False)
