"""Previews of imports and re-imports, which need no database."""

import pytest
from django.core.exceptions import ValidationError

from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.expressions import fields_read
from relayport_tools.sources.importing.fetching import Fetched
from relayport_tools.sources.importing.previews import Impact, preview_import
from relayport_tools.sources.importing.reports import report_lines
from relayport_tools.sources.models import Source
from tests.tools.sources.formats.samples import (
    INTEGER,
    TEXT,
    array,
    body,
    openapi,
    parameter,
    record,
    returning,
)


def pets(key="id", **fields):
    pet = record(**(fields or {"id": TEXT, "name": TEXT, "age": INTEGER}))
    return {
        "/pets": {
            "get": {
                "parameters": [parameter("from_row", INTEGER), parameter("how_many", INTEGER)],
                "responses": returning(array(pet)),
            },
        },
        f"/pets/{{{key}}}": {
            "get": {"responses": returning(pet)},
            "put": {"requestBody": body(record(id=TEXT, password=TEXT))},
        },
    }


def preview(paths, after=None, taken=(), complete=False, **choices):
    source, stored = Source(name="zoo"), []
    if after:
        source, stored = after.source, [step.tool for step in after.steps]
    fetched = Fetched(openapi(paths))
    choices = Choices(**({} if after else {"include": "*"}) | choices)
    made = preview_import(source, fetched, choices, stored=stored, taken=taken, complete=complete)
    made.source.document = fetched.content
    return made


def steps(made):
    return {step.name: step for step in made.steps}


def arguments(step):
    return {each.name: each.argument for each in step.tool.operation.binding.parameters}


def test_a_prefix_goes_before_the_action_even_where_the_plain_name_is_taken():
    made = preview(pets(), prefix="zoo", taken={"pets.get", "pets.zoo_update"})
    names = {step.tool.identity: step.name for step in made.steps}
    assert names["GET /pets/{id}"] == "pets.zoo_get"
    assert names["PUT /pets/{id}"].startswith("pets.zoo_update_")


def test_a_prefix_renames_no_tool():
    more = pets() | {"/owners": {"get": {"responses": returning(array(TEXT))}}}
    made = preview(more, after=preview(pets()), prefix="zoo", include="*")
    assert set(steps(made)) == {"pets.get", "pets.list", "pets.update", "owners.zoo_list"}


@pytest.mark.parametrize("listed", ["pets.get", "pets.zoo_get", "pets.own_get"])
def test_a_tool_s_own_prefix_wins_and_the_same_choices_apply_again(listed):
    choices = {"prefix": "zoo", "include": "pets.*", "tools": {listed: {"prefix": "own"}}}
    first = preview(pets(), **choices)
    assert set(steps(first)) == {"pets.own_get", "pets.zoo_list", "pets.zoo_update"}
    again = preview(pets(), after=first, complete=True, **choices)
    assert {step.impact for step in again.steps} == {Impact.UNCHANGED}


def test_a_tool_s_overrides_win_and_names_add_up():
    shared = {"fails_when": "a", "record_id": "b", "resend_seconds": 9}
    own = {"record_id": "c", "resend_seconds": 0, "sensitive": "z", "not_sensitive": ["Y"]}
    made = preview(pets(), **shared, sensitive=["x", "y"], tools={"pets.update": own})
    update, get = (steps(made)[name].tool.operation for name in ("pets.update", "pets.get"))
    assert (update.fails_when, update.record_id, update.resend_seconds) == ("a", "c", 0)
    assert (update.sensitive, update.not_sensitive) == (("x", "z"), ("Y",))
    assert (get.record_id, get.resend_seconds, get.sensitive) == ("b", 9, ("x", "y"))


@pytest.mark.parametrize("on_tool", [False, True])
@pytest.mark.parametrize(
    ("choices", "said"),
    [
        ({"prefix": "My Shop"}, "lower-case"),
        ({"fails_when": "code != 1"}, "JMESPath"),
        ({"fails_when": "code && nothing(msg)"}, "Unknown function"),
        ({"record_id": "a\0"}, "NUL"),
        ({"sensitive": "a, b"}, "one field's name"),
        ({"sensitive": "pin_code", "not_sensitive": "pinCode"}, "both"),
        ({"paging": True}, "none, or keys"),
        ({"paging": {"start": ["a"]}}, "a name or a whole number"),
        ({"paging": {"style": "spiral", "start": "from_row"}}, "style of paging"),
        ({"paging": {"style": "page", "start": "nowhere"}}, "nowhere"),
        *(({"resend_seconds": bad}, "whole number") for bad in (-1, 1.5, True, "5m", 10**12)),
    ],
)
def test_a_bad_override_is_refused_with_its_cause(choices, said, on_tool):
    with pytest.raises(ValidationError, match=said) as refusal:
        preview(pets(), **({"tools": {"pets.list": choices}} if on_tool else choices))
    assert list(choices)[-1] in str(refusal.value)


def test_the_preview_shows_what_was_inferred_and_a_source_s_paging_goes_where_it_fits():
    search = {"operationId": "searchPets", "responses": returning(record(found=INTEGER))}
    paging = {"style": "offset", "start": "from_row", "size": "how_many"}
    made = preview(pets() | {"/pets/search": {"post": search}}, paging=paging)
    inferred = {each["tool"]: each for each in made.report()["inferred"]}
    assert paging.items() <= inferred["pets.list"]["paging"].items()
    assert inferred["pets.get"]["paging"] == "none"
    assert inferred["pets.update"]["sensitive"] == ["password"]
    proposed = [
        (name, each["access"]) for name, each in inferred.items() if each["proposed_as_read"]
    ]
    assert proposed == [("pets.search", "write")]
    text = "\n".join(report_lines(made, every_operation=True))
    assert "proposed as a read" in text and "start: from_row" in text


@pytest.mark.parametrize(
    ("expression", "fields"),
    [
        ("{a: id, b: owner.name, c: tags[0].x, d: tags[:2]}", ["id", "owner", "tags"]),
        ("lines[?qty > `1`].sku | [0]", ["lines"]),
        ("{n: length(lines), s: sort_by(rows, &at), o: @.other}", ["lines", "rows"]),
    ],
)
def test_the_fields_that_an_expression_reads(expression, fields):
    assert fields_read(expression) == fields


@pytest.mark.parametrize("tool", ["pets.get", "pets.list"])
def test_a_trim_is_checked_against_the_fields_of_the_result(tool):
    with pytest.raises(ValidationError, match=r"no field nmae\. Its fields include name"):
        preview(pets(), tools={tool: {"trim": "{id: id, name: nmae}"}})
    assert steps(preview(pets(), tools={tool: {"trim": "{it: @.unlisted}"}}))[tool].tool.trim


def test_a_trim_may_name_any_field_of_a_result_too_wide_to_be_listed():
    wide = pets(**{f"field{number}": TEXT for number in range(90)})
    assert steps(preview(wide, tools={"pets.get": {"trim": "field89"}}))["pets.get"].tool.trim


def test_a_trim_may_name_any_field_of_a_record_that_is_declared_open():
    pet = record(id=TEXT) | {"additionalProperties": {}}
    paths = {"/pets": {"get": {"responses": returning(array(pet))}}}
    assert preview(paths, tools={"pets.list": {"trim": "colour"}}).steps[0].tool.trim


@pytest.mark.parametrize("tool", ["pets.get", "pets.list"])
def test_the_diff_names_a_renamed_field_and_the_trim_that_it_breaks(tool):
    tools = {tool: {"trim": "{id: id, name: name}"}}
    renamed = pets(id=TEXT, title=TEXT, age=INTEGER)
    again = preview(renamed, after=preview(pets(), tools=tools), tools=tools)
    assert steps(again)[tool].details[:2] == [
        "result field name is renamed to title",
        "this breaks the trim {id: id, name: name}, which would give null for name",
    ]


def test_a_renamed_placeholder_keeps_the_tool_and_its_arguments_from_then_on():
    first = preview(pets())
    listed = {step.name: {"operation": step.tool.identity} for step in first.steps}
    second = preview(pets("petId"), after=first, complete=True, tools=listed)
    assert not second.forbidden and set(steps(second)) == set(listed)
    update = steps(second)["pets.update"]
    assert update.tool.operation.binding.path == "/pets/{petId}"
    assert arguments(update) == {"petId": "id", "id": "body_id", "password": "password"}

    third = preview(pets("petId"), after=second, complete=True, tools=listed)
    assert {step.impact for step in third.steps} == {Impact.UNCHANGED}


@pytest.mark.parametrize("elsewhere", [{}, {"/owners": {"get": {}}}])
def test_a_tool_that_another_release_read_otherwise_is_not_broken(elsewhere):
    first = preview(pets())
    stored = steps(first)["pets.get"].tool
    operation = stored.imported
    operation.input_schema["properties"]["extra"] = TEXT
    stored.imported_json = operation.model_dump_json()

    again = preview(pets() | elsewhere, after=first)
    assert not again.forbidden
    assert "extra" in steps(again)["pets.get"].entry["inputSchema"]["properties"]

    changed = pets()
    changed["/pets/{id}"]["get"]["parameters"] = [parameter("size", required=True)]
    assert [step.name for step in preview(changed, after=first).forbidden] == ["pets.get"]
