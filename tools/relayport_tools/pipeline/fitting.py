"""Fit a read tool's page to what the caller's AI reads, without losing a row.

A page that is too long needs a cursor that leads to the first row left out. There are three ways
to get one, and the first that works is taken:

1. `paginate` made the page, and knows the cursor of every row.
2. The tool gives a shorter page when it is run again with a lower `limit`.
3. A bookmark into the tool's own page. This is also for tools that ask another system, whose
   time and quota a second run would spend.
"""

from collections.abc import Callable
from typing import Any

from relayport_tenants.base.encoding import encode
from relayport_tools.authoring.calls import Call, Reply
from relayport_tools.authoring.definitions import MalformedResult, Runs, Tool
from relayport_tools.authoring.page_sizes import fits, page_characters, rows_that_fit
from relayport_tools.authoring.paging import CuttablePage
from relayport_tools.pipeline.bookmarks import Bookmark

Result = dict[str, Any]

# Each try gives fewer rows than the one before, and the first nearly always fits.
_MOST_TRIES = 3
# A cursor that is bound by any of these would refuse a bookmark.
_CONSTRAINTS = {"pattern", "maxLength", "format", "enum", "const"}


def success(result: Result, call: Call) -> Reply:
    try:
        return Reply(encode(result, call.tenant.zone), result=result)
    except TypeError as error:
        raise MalformedResult from error


def read(tool: Tool, call: Call, arguments: dict[str, Any]) -> Reply:
    """Run a read tool. A result that is not a page comes whole."""
    if bookmark := Bookmark.read(arguments.get("cursor"), tool):
        return _resume(tool, call, arguments, bookmark)
    page = _invoke(tool, call, arguments)
    whole = success(page, call)
    if call.job_id or fits(whole.body, page_characters(call)) or len(_rows(page)) < 2:
        return whole
    if isinstance(page, CuttablePage) and (cut := _cut(page, call, page.cursor_after)):
        return cut
    return _run_again(tool, call, arguments, page) or _bookmarked(tool, call, arguments, page)


def _invoke(tool: Tool, call: Call, arguments: dict[str, Any]) -> Result:
    result = tool.invoke(call, dict(arguments))  # A copy, since a tool may take some out.
    if "next_cursor" in result and "items" in result:
        result["items"] = result.pop("items")  # Last, since the AI reads only the start.
    return result


def _rows(result: Result) -> list[Any]:
    rows = result.get("items") if "next_cursor" in result else None
    return list(rows) if isinstance(rows, list | tuple) else []


def _count_that_fits(page: Result, call: Call) -> int:
    rows = (encode(row, call.tenant.zone) for row in _rows(page))
    return rows_that_fit(success(page | {"items": []}, call).body, rows, page_characters(call))


def _cut(
    page: Result, call: Call, cursor_after: Callable[[int], str | None], most: int | None = None
) -> Reply | None:
    """The most rows that fit together with their cursor, whose length varies from row to row."""
    rows = _rows(page)
    count = min(_count_that_fits(page | {"next_cursor": ""}, call), most or len(rows) - 1)
    while cursor := cursor_after(count):
        reply = success(page | {"next_cursor": cursor, "items": rows[:count]}, call)
        if count == 1 or fits(reply.body, page_characters(call)):
            return reply
        count -= 1
    return None


def _run_again(tool: Tool, call: Call, arguments: dict[str, Any], page: Result) -> Reply | None:
    limits = _argument(tool, "limit", "integer")
    has_cursor = "cursor" in tool.input_schema.get("properties", {})
    spares_upstream = tool.runs is Runs.EXTERNALLY and _takes_bookmarks(tool)
    if limits is None or "enum" in limits or not has_cursor or spares_upstream:
        return None
    cursors = [page["next_cursor"]]
    for _ in range(_MOST_TRIES):
        limit = min(_count_that_fits(page, call), len(_rows(page)) - 1)
        if limit < limits.get("minimum", 1):
            return None
        page = _invoke(tool, call, arguments | {"limit": limit})
        # A cursor that stays the same is a page number. The caller would send it back with the
        # old limit, and so skip rows.
        cursor = page.get("next_cursor")
        if len(_rows(page)) > limit or cursor is None or cursor in cursors:
            return None
        if cursors == [None]:
            # A last page has no cursor to compare with, so ask for a page of another length.
            other = limit - 1 if limit > limits.get("minimum", 1) else limit + 1
            if _invoke(tool, call, arguments | {"limit": other})["next_cursor"] in (cursor, None):
                return None
        cursors.append(cursor)
        reply = success(page, call)
        if len(_rows(page)) < 2 or fits(reply.body, page_characters(call)):
            return reply
    return None


def _bookmarked(
    tool: Tool,
    call: Call,
    arguments: dict[str, Any],
    page: Result,
    start: int = 0,
    limit: int | None = None,
) -> Reply:
    """The page from its row `start` on. It stays whole if there is no way to ask for the rest."""
    rows = _rows(page)
    rest = page | {"items": rows[start:]}
    count = len(rest["items"])
    reply = success(rest, call)
    is_short = count <= (limit or count) and fits(reply.body, page_characters(call))
    if is_short or count < 2 or not _takes_bookmarks(tool):
        return reply

    def cursor_after(given: int) -> str:
        return Bookmark.after(start + given, rows, arguments).as_cursor(tool)

    return _cut(rest, call, cursor_after, min(limit or count, count - 1)) or reply


def _resume(tool: Tool, call: Call, given: dict[str, Any], bookmark: Bookmark) -> Reply:
    arguments = {name: value for name, value in given.items() if name not in ("cursor", "limit")}
    arguments |= bookmark.asked
    page = _invoke(tool, call, arguments)
    start = bookmark.place_in(_rows(page))
    while 0 < len(_rows(page)) <= start and page["next_cursor"] is not None:
        start -= len(_rows(page))
        arguments |= {"cursor": page["next_cursor"]}
        page = _invoke(tool, call, arguments)
    if not _rows(page):
        return success(page, call)
    limit = given.get("limit")
    most = limit if isinstance(limit, int) and limit > 0 else None
    return _bookmarked(tool, call, arguments, page, start, most)


def _takes_bookmarks(tool: Tool) -> bool:
    cursors = _argument(tool, "cursor", "string")
    return cursors is not None and not _CONSTRAINTS & cursors.keys()


def _argument(tool: Tool, name: str, json_type: str) -> dict[str, Any] | None:
    """The argument's schema for values of this type, if it takes them."""
    schema = tool.input_schema.get("properties", {}).get(name)
    choices = schema.get("anyOf", [schema]) if isinstance(schema, dict) else []
    return next((each for each in choices if json_type in each.get("type", ())), None)
