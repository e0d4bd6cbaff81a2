"""An upstream's explanation of a failure, in whichever of the usual shapes it comes."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.reading.naming import folded, prose
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text

MAX_REASONS = 20
_MAX_DEPTH = 6

_SENTENCES = (
    "message",
    "msg",
    "errmsg",
    "errormessage",
    "errormsg",
    "errordescription",
    "defaultmessage",
    "submsg",
    "errcodedes",
    "detail",
    "description",
    "reason",
    "title",
    "error",
)
_HOLDERS = (
    "errors",
    "error",
    "fault",
    "fielderrors",
    "validationerrors",
    "violations",
    "modelstate",
    "invalidparams",
    "invalidfields",
    "messages",
    "errormessages",
    "message",
    "detail",
    "details",
    "nonfielderrors",
    "issues",
    "elements",
    "data",
    "params",
)
# When one of these is an object with no code of its own, its keys are the names of fields.
_BY_FIELD = ("errors", "fielderrors", "validationerrors", "modelstate", "params", "fields")
_PLACES = (
    "field",
    "loc",
    "param",
    "parameter",
    "property",
    "propertypath",
    "propertyname",
    "fieldname",
    "element",
    "fields",
    "attr",
    "attribute",
    "pointer",
    "instancepath",
    "name",
)
_CODES = (
    "subcode",
    "code",
    "errorcode",
    "errcode",
    "type",
    "errortype",
    "classification",
    "reason",
)

_INTERNALS = re.compile(
    r"""
    (?-i:\bSELECT\s.+\sFROM\s | \bSELECT\s[*\d] | \bINSERT\sINTO\s | \bUPDATE\s\S+\sSET\s
        | \bDELETE\sFROM\s | \b(?:CREATE|ALTER|DROP)\sTABLE\s)
    | \bselect\s(?:\*|["`]|[a-z\d]+[.(_,]).*\sfrom\s | \bselect\s\w+\sfrom\s\S+\swhere\s\S+\s*[=<>]
    | \binsert\sinto\s\S+\s*(?:\(|values|select) | \bupdate\s\S+\sset\s\S+\s*=
    | \bdelete\sfrom\s\S+\swhere\s | \bsqlstate | \bora-\d{5} | \bsql\s?(?:syntax|exception|:|\[)
    | \bviolates\s.{0,30}constraint | \bconstraint\sfailed | \brelation\s".+"\sdoes\snot
    | \bunknown\scolumn\s'.+'\sin\s' | \bduplicate\sentry\s'.*'\sfor\skey | \bat\sor\snear\s"
    | \bno\ssuch\s(?:table|column): | (?-i:\bE(?:NOENT|ACCES)\b) | \[errno\s\d
    | (?<![\w:/.}-])/(?:var|usr|home|srv|opt|etc|app|tmp|root|mnt|www|proc|(?-i:Users))/
    | (?<![\w:/.@-])\.{0,2}(?:/[\w.@-]+){2,}\.[a-z]\w{1,6}\b
    | (?<![\w:/.@-])[\w.@-]*(?:/[\w.@-]+)+\.(?:py|php|[mc]?js|ts|rb|java|kt|cs|go|rs|exs?)\b
    | \b[a-z]:(?:\\|/\w) | \\\\\w+\\ | \bfile:// | \btraceback\s\( | \bstack\s?trace
    | \bat\s[\w.$<>]+\s?\(.*:\d+
    """,
    re.X | re.I,
)
_BREAK = re.compile(r"[.!?;:,](?=\s)|\n|\s\(")


def quoted(content: Any) -> str:
    """The upstream's explanation as one message for people, or an empty string if it has none."""
    sentences = []
    for place, text in islice(reasons_in(content), MAX_REASONS):
        if text := prose(without_internals(text), 300):
            sentences.append(f"{prose(place, 100)}: {text}" if place else text)
    if not sentences:
        return ""
    return _("The upstream answered: %(errors)s") % {"errors": "; ".join(dict.fromkeys(sentences))}


def without_internals(text: str) -> str:
    """The clauses before any SQL, file path or stack trace, which people must not be shown."""
    text = text[:2000]
    found = _INTERNALS.search(text.replace("\n", " "))
    if found is None:
        return text
    breaks = [each.start() for each in _BREAK.finditer(text, 0, found.start() + 1)]
    return text[: breaks[-1]] if breaks else ""


def reasons_in(content: Any, place: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each sentence, with the field that it is about if it names one."""
    if isinstance(content, str):
        if content.strip():
            yield place, content
    elif depth < _MAX_DEPTH and isinstance(content, list):
        for item in content[:MAX_REASONS]:
            yield from reasons_in(item, place, depth + 1)
    elif depth < _MAX_DEPTH and isinstance(content, dict):
        yield from _reasons_in_object(content, place, depth + 1)


def _reasons_in_object(
    content: dict[str, Any], place: str, depth: int
) -> Iterator[tuple[str, str]]:
    fields = {folded(name): value for name, value in content.items()}
    sentences = [fields[name] for name in _SENTENCES if isinstance(fields.get(name), str)]
    # Otherwise `property` and its like are themselves the names of fields.
    is_one_error = bool(sentences or codes_in(content))
    here = (is_one_error and _place_of(fields, in_list=depth > 1)) or place
    skipped = (*_PLACES[:-1], "path", "locations", "extensions") if is_one_error else ()
    found = [(here, text) for text in sentences if text.strip()]
    for name, value in content.items():
        key = folded(name)
        if isinstance(value, str):
            continue
        is_holder = key in _HOLDERS or key.endswith("response")
        if key in _BY_FIELD and _is_by_field(value):
            found += _by_field(value, here, depth)
        elif is_holder and not (key == "data" and isinstance(value, list)):
            found += reasons_in(value, here, depth)
        elif not sentences and key not in skipped:
            # Django REST framework's format: {"name": ["This field is required."]}.
            found += _by_field({name: value}, here, depth)
    if not found:
        codes = codes_in(content)[:1]
        texts = {name: value for name, value in content.items() if isinstance(value, str)}
        found = [(here, codes[0])] if codes else list(_by_field(texts, here, depth))
    return iter(found)


def _is_by_field(value: Any) -> bool:
    names = {folded(name) for name in as_dict(value)}
    is_one_error = names & set(_SENTENCES) and names & {"code", "type", "status"}
    return bool(names) and not (is_one_error and not any(map(as_list, value.values())))


def _by_field(fields: dict[str, Any], place: str, depth: int) -> Iterator[tuple[str, str]]:
    for name, value in islice(fields.items(), MAX_REASONS):
        yield from reasons_in(value, f"{place}.{name}" if place else name, depth)


def _place_of(fields: dict[str, Any], *, in_list: bool) -> str:
    # At the top, `name` is as often the error's own.
    names: tuple[str, ...] = _PLACES if in_list and "reason" in fields else _PLACES[:-1]
    # In a GraphQL error, which has neither of these, `path` leads into the result.
    if in_list and fields.keys() & {"code", "msg"} and "locations" not in fields:
        names = (*names, "path")
    for value in (*map(fields.get, names), as_dict(fields.get("source")).get("pointer")):
        if place := as_text(value) or ".".join(map(as_text, as_list(value))):
            return place
    return ""


def codes_in(content: Any, depth: int = 0) -> list[str]:
    """The codes of the first error, the most particular first."""
    error = as_dict(next(iter(as_list(content)), content))
    fields = {folded(name): value for name, value in error.items()}
    inner = [fields.get(name) for name in ("extensions", "exception", "error", "errors", "fault")]
    inner += [value for name, value in fields.items() if name.endswith("response")]
    codes = [code for each in inner if each and depth < 3 for code in codes_in(each, depth + 1)]
    own = [as_text(fields.get(name)) for name in (*_CODES, "error", "typename")]
    # A code is one word. `error` and `reason` are as often sentences.
    return codes + [code for code in own if code and not re.search(r"\s", code)]
