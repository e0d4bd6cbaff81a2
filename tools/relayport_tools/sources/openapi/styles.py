"""Writes values in the styles that OpenAPI defines for paths, queries, headers and forms."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from relayport_tenants.base.encoding import as_decimal, encode, number_text
from relayport_tools.sources.operations import Parameter

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
# What `allowReserved` lets through: nothing that could start another parameter or segment.
_RESERVED_IN_QUERY, _RESERVED_IN_PATH = ":/?@!$'()*,", ":@!$&'()*+,="
_COOKIE_PUNCTUATION = "!#$&'()*+/:<=>?@[]^`{|}"
_LONE_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


def as_json(value: Any) -> str:
    return encode(value).decode()


def plain(value: Any) -> str:
    if isinstance(value, float | Decimal):
        # 5.0 is an integer to JSON Schema, but not to most upstreams.
        return number_text(as_decimal(value or 0))
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def escaped(value: Any) -> str:
    return quote(plain(value), safe="")


def in_path(parameter: Parameter, value: Any) -> str:
    # Colons and at signs are common in ids, and mean nothing inside a segment.
    parts = _parts(parameter, value)
    if parameter.allow_reserved:
        parts = _reserved(parts, _RESERVED_IN_PATH)
    else:
        parts = [quote(part, safe=":@") for part in parts]
    exploded = parameter.explode and isinstance(value, dict | list)
    if exploded and isinstance(value, dict):
        parts = _assignments(parts)
    if parameter.style == "label":
        return "." + ("." if exploded else ",").join(parts)
    if parameter.style == "matrix":
        prefix = ";" if exploded and isinstance(value, dict) else f";{escaped(parameter.name)}="
        return prefix + (prefix if exploded else ",").join(parts)
    return _delimiter(parameter).join(parts)


def in_header(parameter: Parameter, value: Any) -> str:
    parts = _parts(parameter, value)
    if parameter.explode and isinstance(value, dict) and parameter.style != "json":
        parts = _assignments(parts)
    return _DELIMITERS.get(parameter.style, ",").join(parts).strip(" ")


def in_query(parameter: Parameter, value: Any) -> list[str]:
    """Encoded `name=value` pairs. Only a comma that separates values is left as it is."""
    return [
        f"{quote(name, safe='[]$')}={_delimiter(parameter).join(_escaped(parameter, parts))}"
        for name, parts in fields(parameter, value)
    ]


def _escaped(parameter: Parameter, parts: list[str]) -> list[str]:
    if parameter.style == "cookie":
        return _reserved(parts, _COOKIE_PUNCTUATION)
    if parameter.allow_reserved:
        return _reserved(parts, _RESERVED_IN_QUERY)
    return [escaped(part) for part in parts]


def _reserved(parts: list[str], safe: str) -> list[str]:
    """RFC 6570's reserved expansion, which also leaves alone what is already escaped."""
    if len(parts) > 1:
        safe = safe.replace(",", "").replace("=", "")
    return [quote(_LONE_PERCENT.sub("%25", part), safe=f"{safe}%") for part in parts]


def as_querystring(parameter: Parameter, value: Any) -> str:
    return "" if value is None else escaped(",".join(_parts(parameter, value)))


def in_multipart(parameter: Parameter, value: Any) -> list[tuple[str, str]]:
    delimiter = _DELIMITERS.get(parameter.style, ",")
    return [(name, delimiter.join(parts)) for name, parts in fields(parameter, value)]


def fields(parameter: Parameter, value: Any) -> list[tuple[str, list[str]]]:
    """The names that a value goes under, each with the parts to be joined for it."""
    if value is None:
        if parameter.location != "field":
            return []
        # A form has no null. Its way to clear a field is to send it empty.
        is_json = parameter.style == "json" and parameter.type != "string"
        return [(parameter.name, ["null" if is_json else ""])]
    if parameter.style == "deepObject":
        return list(_bracketed(parameter.name, value))
    if parameter.explode and parameter.style != "json":
        if isinstance(value, dict):
            return [pair for key, each in value.items() for pair in _repeated(key, each)]
        return _repeated(parameter.name, value)
    parts = _parts(parameter, value)
    return [(parameter.name, parts)] if parts else []


def _repeated(name: str, value: Any) -> list[tuple[str, list[str]]]:
    values = value if isinstance(value, list) else [value]
    return [(name, [plain(each)]) for each in values if each is not None]


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, list[str]]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name.removesuffix('[]')}[{key}]", each)
    else:
        yield name, [plain(value)]


def _parts(parameter: Parameter, value: Any) -> list[str]:
    if parameter.style == "json":
        is_text_field = isinstance(value, str) and parameter.location == "field"
        return [value if is_text_field else as_json(value)]
    if isinstance(value, dict):
        return [plain(part) for pair in value.items() for part in pair]
    return [plain(each) for each in value] if isinstance(value, list) else [plain(value)]


def _assignments(parts: list[str]) -> list[str]:
    return [f"{key}={value}" for key, value in zip(parts[::2], parts[1::2], strict=False)]


def _delimiter(parameter: Parameter) -> str:
    return quote(_DELIMITERS.get(parameter.style, ","), safe=",")
