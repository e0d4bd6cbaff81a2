"""Cut a job's result into pages that each fit in a reply."""

from collections.abc import Iterator
from typing import Any

import orjson

from relayport_tools.definitions import Tool
from relayport_tools.jobs.models import Job, ResultPage

# Leaves room, within the contract's 100 KB, for the job's own fields.
PAGE_BYTES = 90_000
# A character takes at most 4 bytes, escaped or not.
_CHARACTERS_PER_PART = PAGE_BYTES // 4


def store_pages(job: Job, tool: Tool, arguments: dict[str, Any], body: bytes) -> None:
    ResultPage.objects.bulk_create(
        (
            ResultPage(job=job, number=number, result_json=page.decode())
            for number, page in enumerate(split_result(body))
        ),
        batch_size=20,
    )


def split_result(body: bytes) -> Iterator[bytes]:
    """Each page is the result with a stretch of its longest list.

    A result that cannot be cut that way comes as `json_part` texts, to be joined and parsed.
    """
    if len(body) <= PAGE_BYTES:
        yield body
        return
    result = orjson.loads(body)
    lists = {name: value for name, value in result.items() if isinstance(value, list) and value}
    name = max(lists, key=lambda name: len(orjson.dumps(lists[name])), default="")
    rest = {key: value for key, value in result.items() if key != name}
    room = PAGE_BYTES - len(orjson.dumps({**rest, name: []}))
    rows = [orjson.dumps(row) for row in lists.get(name, [])]

    if not rows or room < PAGE_BYTES // 2 or max(map(len, rows)) >= room:
        text = body.decode()
        for start in range(0, len(text), _CHARACTERS_PER_PART):
            yield orjson.dumps({"json_part": text[start : start + _CHARACTERS_PER_PART]})
        return
    for stretch in _stretches(rows, room):
        yield orjson.dumps({**rest, name: [orjson.Fragment(row) for row in stretch]})


def _stretches(rows: list[bytes], room: int) -> Iterator[list[bytes]]:
    start = size = 0
    for position, row in enumerate(rows):
        if size + len(row) >= room:
            yield rows[start:position]
            start, size = position, 0
        size += len(row) + 1
    yield rows[start:]
