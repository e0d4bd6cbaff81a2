"""Detects an operation's style of paging from its parameters."""

import re
from collections.abc import Sequence
from typing import Any

from relayport_tools.sources.operations import KeyPath, Paging, PagingParameter
from relayport_tools.sources.reading.naming import folded
from relayport_tools.sources.reading.parsing import as_text
from relayport_tools.sources.schemas.inputs import Input

# Parameter names, folded, with the likeliest first.
_SIZES = "pagesize perpage pagelimit limit maxresults maxresultcount maxitems maxrecords pagelen"
_SIZES += " resultsperpage itemsperpage paginationpagesize paginationlimit top take first"
_VAGUE_SIZES = "size count rows max"
_TOKENS = "pagetoken nextpagetoken nexttoken cursor pagecursor startcursor nextcursor pageafter"
_TOKENS += " continuationtoken paginationtoken continue continuation skiptoken pageinfo marker"
_VAGUE_TOKENS = "after next token page offset start"
_LAST_IDS = "startingafter startafter afterid"
_OFFSETS = "offset pageoffset skip skipcount startat startindex paginationstart"
_VAGUE_OFFSETS = "start from"
_PAGES = "page pagenumber pagenum pageno pageindex currentpage paginationpage"
_BACKWARDS = "endingbefore pagebefore beforeid"
_COUNTED = ("offset", "page")

_ABOUT_TOKENS = re.compile(r"cursor|token|opaque", re.IGNORECASE)
_FROM_ZERO = re.compile(
    r"\b(zero|0)[- ](based|index)|\b(start\w*|begin\w*) (at|from|with) (0|zero)\b", re.I
)
_FROM_ONE = re.compile(
    r"\b(one|1)[- ](based|index)|\b(start\w*|begin\w*) (at|from|with) (1|one)\b|page=1\b", re.I
)


def detect_paging(
    inputs: Sequence[Input], items: KeyPath | None, *, within: str = ""
) -> tuple[Paging, list[Input]]:
    """The paging of a list, and the inputs that are left for the caller to set.

    `within` is the folded name of the object whose fields they are: `page: {number, size}`.
    """
    by_name = {
        folded(each.parameter.name): each
        for each in inputs
        if each.parameter.location in ("query", "field", "variable")
        and each.parameter.type in ("integer", "number", "string")
        and each.schema.get("format") not in ("date", "date-time")
    }

    if within == "page":
        by_name = {within + name: each for name, each in by_name.items()} | by_name
    # Generators spell an object's fields out: `pagination.page`, `PageRequest.Size`.
    for name, each in list(by_name.items()):
        if "." in each.parameter.name and name.startswith("pag"):
            by_name.setdefault(folded(each.parameter.name.rpartition(".")[2]), each)

    def named(names: str) -> list[Input]:
        return [by_name[name] for name in names.split() if name in by_name]

    sizes = named(_SIZES)
    tokens = named(_TOKENS) + [
        each for each in named(_VAGUE_TOKENS) if _is_token(each, bool(sizes))
    ]
    offsets = [each for each in named(_OFFSETS) if _counts_rows(each)]
    if sizes or named("size rows"):
        offsets += [
            each for each in named(_VAGUE_OFFSETS) if _is_numeric(each) and _counts_rows(each)
        ]
    starts: dict[Any, list[Input]] = {
        "token": tokens,
        "last_id": named(_LAST_IDS),
        "offset": offsets,
        "page": named(_PAGES),
    }
    # An offset overrules the page number, and the upstream's links move only the page number.
    is_sized_by_page = any("page" in folded(each.parameter.name) for each in sizes)
    if is_sized_by_page:
        starts["offset"] = starts.pop("offset")
    styles = [style for style, found in starts.items() if found]
    if not styles:
        paging = _paging("whole", None, sizes, items)
        return paging, [each for each in inputs if not _is(each, paging.size)]
    style = styles[0]
    # If there are both offsets and page numbers, use whichever the upstream requires.
    if style in _COUNTED:
        style = next((each for each in styles if starts[each][0].parameter.required), style)
    paging = _paging(style, starts[style][0], sizes + named(_VAGUE_SIZES), items)
    # Hide the other paging parameters, which would conflict with the ones that we set.
    rivals = [each for found in starts.values() for each in found] + named(_BACKWARDS)
    if len(styles) > 1:
        rivals += sizes
    if folded(starts[style][0].parameter.name) == "after":
        rivals += named("before last")
    left = [each for each in inputs if not _is(each, paging.start) and not _is(each, paging.size)]
    unsent = [
        each for each in left if not each.parameter.required and any(each is r for r in rivals)
    ]
    changes: dict[str, Any] = {"unsent": tuple(PagingParameter.of(e.parameter) for e in unsent)}
    counted = next((each for each in styles if each in _COUNTED), None)
    if style == "token" and counted and not starts[counted][0].parameter.required:
        counting = _paging(counted, starts[counted][0], [], items)
        shared = {"size": paging.size, "min_size": paging.min_size, "max_size": paging.max_size}
        changes["counting"] = counting.model_copy(update=shared)
    return paging.model_copy(update=changes), [
        each for each in left if not any(each is other for other in unsent)
    ]


def _paging(style: Any, start: Input | None, sizes: list[Input], items: KeyPath | None) -> Paging:
    sizes = [each for each in sizes if "enum" not in each.schema]
    if style == "offset":  # where both are there, `limit` goes with it, and `per_page` with `page`
        sizes.sort(key=lambda each: folded(each.parameter.name) not in ("limit", "take", "top"))
    size = sizes[0] if sizes else None
    return Paging(
        style=style,
        start=PagingParameter.of(start.parameter) if start else None,
        size=PagingParameter.of(size.parameter) if size else None,
        first=_first(start, style) if start else None,
        min_size=(size and _whole_number(size.schema.get("minimum"))) or 1,
        max_size=(size and _whole_number(size.schema.get("maximum"))) or None,
        items=items,
        unsent=(),
    )


def _is(candidate: Input, parameter: PagingParameter | None) -> bool:
    own = candidate.parameter
    return bool(parameter and (own.name, own.location) == (parameter.name, parameter.location))


def _is_token(candidate: Input, has_size: bool) -> bool:
    if candidate.parameter.type != "string" or candidate.parameter.required:
        return False
    name, description = candidate.parameter.name, _description(candidate)
    if folded(name) == "token":  # as likely a credential
        return name == "_token" or "pag" in description.lower()
    is_relay = name == "after" and candidate.parameter.location == "variable" and has_size
    return is_relay or bool(_ABOUT_TOKENS.search(description))


def _counts_rows(candidate: Input) -> bool:
    """Whether an offset counts rows, rather than being a time or a record number with gaps."""
    about = re.search(r"time|date|epoch|greater than", _description(candidate), re.IGNORECASE)
    return not about or "pag" in _description(candidate).lower()


def _is_numeric(candidate: Input) -> bool:
    return candidate.parameter.type != "string"


def _first(start: Input, style: str) -> int | None:
    if style not in _COUNTED:
        return None
    schema, description = start.schema, _description(start)
    if (default := _whole_number(schema.get("default"))) in (0, 1):
        return default
    if _FROM_ZERO.search(description):
        return 0
    if schema.get("minimum") == 1 or _FROM_ONE.search(description):
        return 1
    if style == "offset":
        return 0
    if start.parameter.required:
        return 0 if schema.get("minimum") == 0 else 1
    return 1 if schema.get("example") == 1 and "minimum" not in schema else None


def _description(candidate: Input) -> str:
    return candidate.description or as_text(candidate.schema.get("description"))


def _whole_number(value: Any) -> int | None:
    digits = re.fullmatch(r"([0-9]{1,9})(\.0)?", as_text(value))
    return int(digits[1]) if digits else None
