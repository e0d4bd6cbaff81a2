"""One list, paged in each of the ways that people write by hand."""

import re
from typing import Annotated, Any

from pydantic import Field

from relayport.sdk import Call, Cursor, InvalidArguments, Limit, Page, Toolset, paginate
from relayport_erp.models import Product

lists = Toolset("lists")

# Tests fill the first, newest row first, and read the second.
ROWS: list[dict[str, Any]] = []
RUNS: list[int] = []


def number_in(cursor):
    if cursor and not re.fullmatch("[0-9]{1,6}", cursor):
        raise InvalidArguments("cursor: this is not one of ours.")
    return int(cursor or 0)


def by_offset(cursor, limit):
    RUNS.append(limit)
    start = number_in(cursor)
    following = str(start + limit) if ROWS[start + limit :] else None
    return Page(items=ROWS[start : start + limit], next_cursor=following, total=len(ROWS))


def by_key(cursor, limit):
    RUNS.append(limit)
    rest = [row for row in ROWS if not cursor or row["id"] < number_in(cursor)]
    following = str(rest[limit - 1]["id"]) if rest[limit:] else None
    return Page(items=rest[:limit], next_cursor=following)


@lists.read
def offsets(call: Call, cursor: Cursor = None, limit: Limit = 20) -> Page[dict]:
    """The cursor is an offset."""
    return by_offset(cursor, limit)


@lists.read
def keys(call: Call, cursor: Cursor = None, limit: Limit = 20) -> Page[dict]:
    """The cursor is the last id."""
    return by_key(cursor, limit)


@lists.read(external=True)
def remote(call: Call, cursor: Cursor = None, limit: Limit = 20) -> Page[dict]:
    """Stands for a list in another system."""
    return by_key(cursor, limit)


@lists.read
def numbered(call: Call, cursor: Cursor = None, limit: Limit = 20) -> Page[dict]:
    """The cursor is a page number, so it means another row under another limit."""
    number = number_in(cursor)
    page = by_offset(str(number * limit), limit)
    return Page(items=page.items, next_cursor=page.next_cursor and str(number + 1))


@lists.read
def deaf(call: Call, cursor: Cursor = None, limit: Limit = 20) -> Page[dict]:
    """Ignores its limit."""
    return by_offset(cursor, 100)


@lists.read
def coarse(
    call: Call, cursor: Cursor = None, limit: Annotated[int, Field(ge=50)] = 50
) -> Page[dict]:
    """Takes no low limit."""
    assert limit >= 50
    return by_offset(cursor, limit)


@lists.read
def fixed(call: Call, cursor: Cursor = None) -> Page[dict]:
    """Has no limit."""
    return by_key(cursor, 50)


@lists.read
def top(call: Call, limit: Limit = 20) -> Page[dict]:
    """Has no cursor."""
    return Page(items=ROWS[:limit])


@lists.read
def products(
    call: Call, backwards: bool = False, cursor: Cursor = None, limit: Limit = 20
) -> Page[dict]:
    """Uses paginate, and may turn its page round afterwards."""
    RUNS.append(limit)
    rows = Product.objects.values("sku")
    page = paginate(rows, cursor, limit, lambda row: row | {"note": "界" * 300}, order_by=["sku"])
    if backwards:
        page.items.reverse()
    return page


@lists.job("read")
def report(call: Call, preface: int = 0) -> dict[str, Any]:
    """Every row at once."""
    return {"rows": ROWS, "preface": 'é"' * preface, "tags": ["a", "b"]}
