"""Measures pages against the number of characters that the caller's AI reads."""

from collections.abc import Iterable

from relayport_tenants.models import DEFAULT_PAGE_CHARACTERS
from relayport_tools.authoring.calls import Call
from relayport_tools.contract import MAX_RESULT_BYTES


def page_characters(call: Call) -> int:
    return call.grant.page_characters if call.grant else DEFAULT_PAGE_CHARACTERS


def characters(body: bytes) -> int:
    """The length in UTF-16 units, as JavaScript and Java count it. No client counts more."""
    return len(body) if body.isascii() else len(body.decode().encode("utf-16-le")) // 2


def fits(body: bytes, room: int) -> bool:
    if len(body) > MAX_RESULT_BYTES:
        return False
    return len(body) <= room or characters(body) <= room


def rows_that_fit(empty_page: bytes, rows: Iterable[bytes], room: int) -> int:
    """How many of the first `rows` the page has room for. At least one, or paging would stall."""
    # Each row but the first takes a comma too.
    length, size, count = characters(empty_page) - 1, len(empty_page) - 1, 0
    for row in rows:
        length, size = length + characters(row) + 1, size + len(row) + 1
        if length > room or size > MAX_RESULT_BYTES:
            break
        count += 1
    return max(count, 1)
