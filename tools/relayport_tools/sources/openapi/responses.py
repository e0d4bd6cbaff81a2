"""Reads what an operation answers with, and whether that is a list to page through."""

import re
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.openapi.bodies import is_file
from relayport_tools.sources.openapi.media_types import JSON, bare_media_type, header_value
from relayport_tools.sources.operations import KeyPath, Paging, Schema, Unusable
from relayport_tools.sources.paging.envelopes import (
    choose_list,
    has_next_page_link,
    is_list_metadata,
)
from relayport_tools.sources.paging.objects import find_paging
from relayport_tools.sources.reading.naming import folded, words
from relayport_tools.sources.reading.parsing import as_dict
from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

_SEARCHING = {"search", "query", "list", "find", "filter"}
_WRAPPERS = ("data", "result", "response", "embedded", "d")
_READABLE = re.compile(
    r"text/(?!html|event-stream)[\w.+-]+|application/([\w.+-]*(json|xml|yaml)|jwt)"
)


@dataclass(frozen=True)
class Response:
    accept: str
    schema: Schema


@dataclass(frozen=True)
class Listing:
    paging: Paging
    inputs: list[Input]  # those that paging has not taken over
    row: Any  # the schema of one row


def read_response(
    method: str, operation: dict[str, Any], produces: list[Any], references: References
) -> Response:
    responses = as_dict(operation.get("responses"))
    statuses = sorted(status for status in responses if status.startswith("2"))
    response = references.follow(responses.get(statuses[0] if statuses else "default"))
    content = as_dict(response.get("content"))
    if "content" not in response and (produces or "schema" in response):
        content = dict.fromkeys(map(str, produces or [JSON]), response)
    offered = {
        bare_media_type(name): references.follow(media).get("schema")
        for name, media in content.items()
    }
    offered = {JSON if "*" in name else name: schema for name, schema in offered.items()}
    readable = sorted(
        filter(_READABLE.fullmatch, offered), key=lambda name: (name != JSON, "json" not in name)
    )
    schema = references.united(offered[readable[0]]) if readable else {}
    if method == "GET" and statuses and offered and (not readable or is_file(schema, references)):
        raise Unusable(
            _("It downloads a file or a stream (%(type)s).") % {"type": next(iter(offered))}
        )
    declared = {JSON if "*" in (bare := bare_media_type(name)) else bare: name for name in content}
    accept = header_value(declared[readable[0]]) if readable else f"{JSON}, */*;q=0.5"
    # A `default` response is as often the error.
    return Response(accept, schema if statuses and "json" in bare_media_type(accept) else {})


def detect_listing(
    method: str,
    path: str,
    operation_id: str,
    schema: Schema,
    inputs: list[Input],
    references: References,
) -> Listing | None:
    last_segment = path.partition("?")[0].removesuffix(".json").rstrip("/").rpartition("/")[2]
    is_search = method == "POST" and _SEARCHING & {*words(last_segment), *words(operation_id)[:1]}
    if method != "GET" and not is_search:
        return None
    lists = _lists(schema, references)
    items = () if () in lists else choose_list(lists, last_segment)
    paging, others = find_paging(inputs, items, references)
    fields = as_dict(schema.get("properties"))
    is_paged = method == "GET" and paging.start and paging.size and not last_segment.endswith("}")
    if is_paged and _is_one_row(fields, lists, references):
        return Listing(paging.model_copy(update={"items": None}), others, schema)
    if items is None:
        # If the document does not describe the response, judge by the parameters alone.
        is_undescribed = not lists and all(map(is_list_metadata, fields))
        is_undescribed &= references.types(schema) in ([], ["object"])
        is_list = is_undescribed and bool(
            paging.start and (paging.size or paging.style != "offset")
        )
    elif paging.start:
        # A record with a paged list inside would lose its own fields.
        is_list = not (items and "id" in fields and last_segment.endswith("}"))
    else:
        beside = _fields_beside(schema, items, references)
        names_one = bool(items) and last_segment.endswith("}") and not paging.size
        names_one |= len(items) > 1 and folded(items[0]) not in _WRAPPERS
        is_only_a_list = not names_one and all(map(is_list_metadata, beside))
        is_list = method == "GET" and (is_only_a_list or has_next_page_link(beside))
    if not is_list:
        return None
    return Listing(paging, others, None if items is None else lists[items].get("items"))


def _is_one_row(fields: Schema, lists: dict[KeyPath, Schema], references: References) -> bool:
    """Some generators describe a list's reply by the schema of one of its rows."""
    held = (references.types(references.flat(each.get("items"))) for each in lists.values())
    return bool({"id", "slug"} & fields.keys()) and ["object"] not in held


def _lists(schema: Schema, references: References, path: KeyPath = ()) -> dict[KeyPath, Schema]:
    if references.types(schema) == ["array"]:
        return {path: schema}
    lists: dict[KeyPath, Schema] = {}
    if len(path) < 2:
        for name, field in as_dict(schema.get("properties")).items():
            if not path or not folded(path[0]).startswith(("meta", "links", "pag")):
                lists |= _lists(references.flat(field), references, (*path, name))
    return lists


def _fields_beside(schema: Schema, path: KeyPath, references: References) -> list[str]:
    """The fields that are left out if only the list at `path` is passed on."""
    names: list[str] = []
    for key in path:
        fields = as_dict(schema.get("properties"))
        names += [name for name in fields if name != key]
        schema = references.flat(fields[key])
    return names
