"""Ids above 2^53 are returned as strings, because a JavaScript client would round them."""

import re
from functools import lru_cache
from typing import Any

import orjson

from relayport_tools.authoring.arguments.conversions import Shape

LARGEST_SAFE_INTEGER = 2**53 - 1

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = frozenset(("id", "ids", "pk", "uid", "gid", "userid", "orderid"))
_NUMBER_WORDS = frozenset(("number", "no", "nr"))
_STRICT = orjson.OPT_STRICT_INTEGER | orjson.OPT_NON_STR_KEYS


@lru_cache(maxsize=4096)
def is_id_name(name: str) -> bool:
    """Such as `id`, `userId`, `tag_ids`, `id_customer` or `order_number`, but not `paid`."""
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) > 1 and (words[-1] in _NUMBER_WORDS or words[0] == "id"):
        return words[-1] != "count"
    return bool(words) and words[-1] in _ID_WORDS


def id_as_text(value: Any) -> Any:
    """Turn an id, or each id in a list, into a string if it is too long for JavaScript."""
    if isinstance(value, list):
        return list(map(id_as_text, value))
    return str(value) if isinstance(value, int) and abs(value) > LARGEST_SAFE_INTEGER else value


def write_long_ids_as_text(result: dict[str, Any], shape: Shape) -> None:
    """Change `result` in place. An id that the output schema declares as a number stays one."""
    try:
        orjson.dumps(result, default=lambda _other: None, option=_STRICT)
    except orjson.JSONEncodeError:  # The quickest way to learn that some integer is that long.
        result.update(_with_text_ids(result, shape, ""))


def _with_text_ids(value: Any, shape: Shape, name: str) -> Any:
    if isinstance(value, dict):
        return {key: _with_text_ids(item, part, str(key)) for key, item, part in shape.parts(value)}
    if isinstance(value, list):
        return [_with_text_ids(item, part, name) for _index, item, part in shape.parts(value)]
    is_id = isinstance(value, int) and "string" in shape.types and is_id_name(name[-100:])
    return id_as_text(value) if is_id else value
