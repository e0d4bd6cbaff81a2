"""Refuse JSON that Postgres cannot hold or that nests too deeply."""

from collections.abc import Iterator
from typing import Any

import orjson
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from relayport_tenants.errors import MalformedRequest, SchemaViolation
from relayport_tools.contract import MAX_NESTING


def parse(text: bytes) -> Any:
    """orjson itself refuses NaN, lone surrogates and bytes that are not UTF-8."""
    try:
        value = orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise MalformedRequest(
            format_lazy(_("The body is not valid JSON: {reason}."), reason=str(error))
        ) from None
    if text.count(b"[") + text.count(b"{") > MAX_NESTING and _is_too_deep(value):
        raise MalformedRequest(
            format_lazy(_("The body is nested more than {limit} levels deep."), limit=MAX_NESTING)
        )
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _depth in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def canonical(value: dict[str, Any]) -> bytes:
    """The same bytes whatever the order of the keys."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError as error:
        raise SchemaViolation(
            format_lazy(_("The arguments are not valid JSON: {reason}."), reason=str(error))
        ) from None
    if b"\\u0000" in text and (field := next(_fields_with_nul(value, ""), None)) is not None:
        raise SchemaViolation(
            format_lazy(_("{field} must not hold a NUL character."), field=field.replace("\0", ""))
        )
    return text


def _fields_with_nul(value: Any, path: str) -> Iterator[str]:
    if "\0" in path or (isinstance(value, str) and "\0" in value):
        yield path
    elif isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields_with_nul(child, f"{path}.{name}" if path else str(name))
