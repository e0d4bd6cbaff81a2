import pytest

from relayport_tools.sources.operations import DocumentError
from relayport_tools.sources.paging.overrides import describe_paging, with_paging
from tests.tools.sources.formats.samples import (
    INTEGER,
    TEXT,
    operation,
    parameter,
    query_of,
    record,
    reply,
    returning,
    sent,
)
from tests.tools.sources.formats.test_paging_parameters import ALL, POSTS, ROWS, listing, walk

NESTED = operation(
    parameters=[parameter("at", record(page=INTEGER, size=INTEGER), style="deepObject")],
    responses=returning(ROWS),
)


@pytest.mark.parametrize("tool", [POSTS, NESTED, listing(), operation()])
def test_what_is_described_can_be_given_back(tool):
    assert with_paging(tool, describe_paging(tool)) == tool


@pytest.mark.parametrize("choice", ["none", False])
def test_without_paging_its_parameters_are_arguments(choice):
    tool = with_paging(POSTS, choice)
    assert set(tool.input_schema["properties"]) == {"page", "per_page", "offset"}
    assert query_of(sent(tool, {"offset": 3})) == {"offset": "3"}
    assert query_of(sent(with_paging(NESTED, choice), {"at": {"page": 2}})) == {"at[page]": "2"}
    assert "page of items" not in tool.description


def test_another_start_gives_the_first_one_back():
    tool = with_paging(POSTS, {"style": "offset", "start": "offset", "max_size": 5})
    assert list(tool.input_schema["properties"]) == ["page", "cursor", "limit"]
    assert describe_paging(tool) == {
        "style": "offset",
        "start": "offset",
        "size": "per_page",
        "first": 0,
        "max_size": 5,
    }


def test_with_the_same_start_its_rivals_stay_hidden():
    tool = with_paging(POSTS, {"max_size": 5})
    assert list(tool.input_schema["properties"]) == ["cursor", "limit"]
    assert tool.paging.max_size == 5


def test_paging_that_no_name_gives_away():
    window = parameter("w", record(ab=INTEGER, anzahl=INTEGER), style="deepObject")
    plain = operation(parameters=[window, parameter("limit", TEXT | {"enum": ["gold"]})])
    choice = {"style": "offset", "start": "w.ab", "size": "w.anzahl", "items": "a.b.zeilen"}
    tool = with_paging(plain, choice)

    def answer(request):
        query = query_of(request)
        assert query["limit"] == "gold"
        return reply(
            {"a": {"b": {"zeilen": ALL[int(query["w[ab]"]) :][: int(query["w[anzahl]"])]}}}
        )

    assert list(tool.input_schema["properties"]) == ["query_limit", "cursor", "limit"]
    assert walk(tool, answer, {"query_limit": "gold"}) == ALL


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (True, "mapping"),
        ({"limit": 3}, "max_size"),
        ({"style": ["page"]}, "last_id"),
        ({"style": "token"}, "needs a start"),
        ({"size": "page"}, "other than its size"),
        ({"start": "seite"}, "seite"),
        ({"first": "1"}, "first"),
        ({"max_size": 0}, "max_size"),
        ({"items": "a..b"}, "dotted path"),
    ],
)
def test_a_bad_choice_is_refused_with_its_cause(choice, cause):
    with pytest.raises(DocumentError, match=cause):
        with_paging(POSTS, choice)
