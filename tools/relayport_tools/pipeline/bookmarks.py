"""A cursor of ours that leads into the middle of a tool's own page.

The next call asks the tool for the same page, and leaves out the rows that were given. Rows may
have come and gone meanwhile, so the place is found by the rows around it, not by their number.
"""

import hashlib
from typing import Any, NamedTuple

from relayport_tenants.base.encoding import encode
from relayport_tenants.base.errors import InvalidArguments
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.paging import read_cursor, sign_cursor

_PREFIX = "within."


class Bookmark(NamedTuple):
    # The cursor and limit that the tool was given for the page.
    asked: dict[str, Any]
    # How many of its rows have been given.
    given: int
    # Digests of its first row, of the last one given, and of the first one left out.
    first: str
    last: str
    following: str

    @classmethod
    def after(cls, given: int, rows: list[Any], arguments: dict[str, Any]) -> "Bookmark":
        first, last, following = (_digest(rows[index]) for index in (0, given - 1, given))
        asked: dict[str, Any] = {
            name: arguments[name] for name in ("cursor", "limit") if name in arguments
        }
        return cls(asked, given, first, last, following)

    @classmethod
    def read(cls, cursor: object, tool: Tool) -> "Bookmark | None":
        """None for a cursor of the tool's own."""
        if not isinstance(cursor, str) or not cursor.startswith(_PREFIX):
            return None
        try:
            return cls(*read_cursor(cursor.removeprefix(_PREFIX), _PREFIX + tool.name))
        except InvalidArguments:
            if tool.source:  # The upstream may be another Relayport, with bookmarks of its own.
                return None
            raise

    def as_cursor(self, tool: Tool) -> str:
        return _PREFIX + sign_cursor(list(self), _PREFIX + tool.name)

    def place_in(self, rows: list[Any]) -> int:
        """Where to go on. New rows may have pushed that past the end of the page."""
        digests = list(map(_digest, rows))

        def find(digest: str, expected: int) -> list[int]:
            places = [index for index, each in enumerate(digests) if each == digest]
            return sorted(places, key=lambda index: abs(index - expected))[:1]

        after_last = [index + 1 for index in find(self.last, self.given - 1)]
        # When in doubt, repeat a row rather than lose one.
        if places := after_last + find(self.following, self.given):
            return min(places)
        if first := find(self.first, 0):
            return first[0] + self.given
        # Rows that have ids are truly gone. Others may only have changed.
        return 0 if all(map(_has_id, rows)) else self.given


def _has_id(row: Any) -> bool:
    return isinstance(row, dict) and row.get("id") is not None


def _digest(row: Any) -> str:
    return hashlib.sha256(encode(row["id"] if _has_id(row) else row)).hexdigest()[:8]
