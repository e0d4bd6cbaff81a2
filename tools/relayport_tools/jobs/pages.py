"""A job's result is stored in pages that each fit in a reply, and cut further for each reader."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from relayport_tenants.base.encoding import decode, encode
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.page_sizes import characters, rows_that_fit
from relayport_tools.jobs.models import Job, ResultPage
from relayport_tools.pipeline.sensitive import encrypted, from_storage, holds_secret

# Leaves room, within the contract's 100 KB, for the job's own fields.
PAGE_BYTES = 90_000
# A character takes at most 4 bytes, escaped or not.
_CHARACTERS_PER_PART = PAGE_BYTES // 4
# However small a token's pages are, each must make some headway.
_LEAST_ROOM = 200


class Place(NamedTuple):
    """Where a reader is in a result."""

    number: int = 0
    # Rows of that stored page that were given, or characters if the result comes as text.
    given: int = 0
    as_text: bool = False


def store_pages(job: Job, tool: Tool | None, arguments: dict[str, Any], body: bytes) -> None:
    # Asked of the whole, since one page may repeat a secret that only another marks.
    protect = encrypted if holds_secret(body.decode(), tool, arguments) else str
    ResultPage.objects.bulk_create(
        (
            ResultPage(job=job, number=number, result_json=protect(page.decode()))
            for number, page in enumerate(split_result(body))
        ),
        batch_size=20,
    )


def split_result(body: bytes) -> Iterator[bytes]:
    """Each page is the result with a batch of its longest list.

    A result that cannot be cut that way comes as `json_part` texts, to be joined and parsed.
    """
    if len(body) <= PAGE_BYTES:
        yield body
        return
    result = decode(body)
    name = _longest_list(result)
    rest = {key: value for key, value in result.items() if key != name}
    # The list comes last, which is how a reader knows it.
    room = PAGE_BYTES - len(encode({**rest, name: []}))
    rows = [encode(row) for row in result[name]] if name is not None else []

    if not rows or room < PAGE_BYTES // 2 or max(map(len, rows)) >= room:
        text = body.decode()
        for start in range(0, len(text), _CHARACTERS_PER_PART):
            yield encode({"json_part": text[start : start + _CHARACTERS_PER_PART]})
        return
    for batch in _row_batches(rows, room):
        yield encode({**rest, name: [orjson.Fragment(row) for row in batch]})


def _row_batches(rows: list[bytes], room: int) -> Iterator[list[bytes]]:
    start = size = 0
    for position, row in enumerate(rows):
        if size + len(row) >= room:
            yield rows[start:position]
            start, size = position, 0
        size += len(row) + 1
    yield rows[start:]


def _longest_list(result: dict[str, Any]) -> str | None:
    lists = [name for name, value in result.items() if isinstance(value, list) and value]
    return max(lists, key=lambda name: len(encode(result[name])), default=None)


def read_page(job: Job, place: Place, room: int) -> tuple[dict[str, Any] | None, Place | None]:
    """At most `room` characters of the result from `place` on, and the place that follows."""
    stored = job.pages.filter(number=place.number).first()
    if stored is None:
        return None, None
    text = from_storage(stored.result_json)
    page, room = decode(text), max(room, _LEAST_ROOM)
    is_last = not job.pages.filter(number=place.number + 1).exists()
    is_whole = is_last and place.number == 0
    if is_whole and place == Place() and characters(text.encode()) <= room:
        return page, None

    name = _longest_list(page) if is_whole else list(page)[-1]
    if not is_whole and isinstance(page.get("json_part"), str) and len(page) == 1:
        text, as_text = page["json_part"], True
    else:
        # The first page decides, so that a reader gets either rows or text throughout.
        as_text = _needs_text(page, name, room) if place == Place() else place.as_text
        if as_text and not is_whole:
            text = _share_of_text(page, place.number == 0, is_last)

    if as_text or name is None:
        part = _text_that_fits(text[place.given :], room)
        result, given, length = {"json_part": part}, place.given + len(part), len(text)
    else:
        rows = page[name][place.given :]
        count = rows_that_fit(encode(page | {name: []}), map(encode, rows), room)
        result, given, length = page | {name: rows[:count]}, place.given + count, len(page[name])
    if given < length:
        return result, Place(place.number, given, as_text)
    return result, None if is_last else Place(place.number + 1, 0, as_text)


def _needs_text(page: dict[str, Any], name: str | None, room: int) -> bool:
    """Whether what surrounds the list, and comes with every batch, leaves its rows no room."""
    if name is None:
        return True
    rest = characters(encode(page | {name: []}))
    return rest > room // 2 and rest + max(characters(encode(row)) for row in page[name]) > room


def _share_of_text(page: dict[str, Any], is_first: bool, is_last: bool) -> str:
    """What a stored batch of rows adds to the text of the whole result."""
    *_, rows = page.values()
    text = encode(page)[:-2] if is_first else b"," + encode(rows)[1:-1]
    return (text + b"]}" if is_last else text).decode()


def _text_that_fits(text: str, room: int) -> str:
    lengths = range(1, min(len(text), _CHARACTERS_PER_PART) + 1)
    return text[
        : bisect_right(lengths, room, key=lambda n: characters(encode({"json_part": text[:n]})))
    ]
