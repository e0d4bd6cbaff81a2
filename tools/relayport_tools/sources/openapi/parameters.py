"""Reads an operation's path, query, header and cookie parameters."""

import re
from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext as _

from relayport_tenants.base.redaction.names import is_api_key_name, is_credential_header
from relayport_tools.sources.openapi.requests import PLACEHOLDER
from relayport_tools.sources.operations import Location, Parameter, Schema, SecurityScheme, Unusable
from relayport_tools.sources.reading.naming import folded, words
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_PLACES = ("path", "query", "querystring", "header", "cookie", "body", "formData")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# The HTTP client sets these headers itself.
_TRANSPORT_HEADERS = re.compile(
    "accept|acceptencoding|content(type|length|encoding)|host|connection|transferencoding"
    "|te|upgrade|expect|useragent"
)
# Headers and cookies that say who is calling or for whom, or that reroute a request.
_IDENTIFYING = re.compile(
    "tenant|account|organi[sz]ation|org(id)?$|company|customer|client|merchant|workspace|realm"
    "|partner|user"
    "|(app|application|project|store|shop|business|team|site|subscription)(id)?$|actor|role|sudo"
    "|impersonat|behalf|runas|forwarded|override|httpmethod|originalurl|rewriteurl|realip"
    "|orgrelay|approval|^from$"
)
_IDEMPOTENCY = re.compile("idempoten|repeatabilityrequestid|paypalrequestid")


def declared_parameters(references: References, *holders: dict[str, Any]) -> list[dict[str, Any]]:
    """The parameter objects of a path and its operation; the operation's replace the path's."""
    found = {}
    for holder in holders:
        for declared in map(references.follow, as_list(holder.get("parameters"))):
            name, location = as_text(declared.get("name")), as_text(declared.get("in"))
            if name or location in ("body", "querystring"):
                spelling = {"header": name.lower(), "querystring": ""}.get(location, name)
                found[location, spelling] = declared
    return list(found.values())


def with_unknown_location(declared: list[dict[str, Any]]) -> list[str]:
    """The names of optional parameters in a place that OpenAPI does not have."""
    strays = [each for each in declared if each.get("in") not in _PLACES]
    for each in strays:
        if each.get("required") is True:
            raise Unusable(
                _("It needs the parameter %(name)s, whose place is unknown.")
                % {"name": each["name"]}
            )
    return [as_text(each["name"]) for each in strays]


def read_parameters(
    declared: list[dict[str, Any]], path: str, references: References
) -> list[Input]:
    in_path = {as_text(each.get("name")): each for each in declared if each.get("in") == "path"}
    # The path template decides, because documents omit path parameters and declare stale ones.
    inputs = [
        read_input(
            in_path.get(name, {"type": "string"}) | {"name": name, "required": True},
            "path",
            references,
        )
        for name in dict.fromkeys(PLACEHOLDER.findall(path))
    ]
    for location in ("query", "header", "cookie"):
        for each in declared:
            if each.get("in") == location and _is_ours_to_send(each):
                inputs.append(read_input(each, location, references))
    return inputs


def _is_ours_to_send(declared: dict[str, Any]) -> bool:
    if declared["in"] != "header":
        return True
    name = as_text(declared["name"])
    if not _HEADER_NAME.fullmatch(name) and declared.get("required") is True:
        raise Unusable(_("It needs a header with the illegal name %(name)s.") % {"name": name})
    return bool(_HEADER_NAME.fullmatch(name)) and not _TRANSPORT_HEADERS.fullmatch(folded(name))


def read_input(declared: dict[str, Any], location: Location, references: References) -> Input:
    default_style = "simple" if location in ("path", "header") else "form"
    style = as_text(declared.get("style")) or default_style
    explode = declared.get("explode", style in ("form", "cookie")) is True
    if content := as_dict(declared.get("content")):
        media_type, media = next(iter(content.items()))
        schema = references.flat(references.follow(media).get("schema"))
        style = "json" if "json" in media_type else style
    elif "schema" in declared:
        schema = references.flat(declared["schema"])
    else:  # OpenAPI 2.0 writes the schema into the parameter
        schema = references.flat({key: declared[key] for key in declared if key != "required"})
        collection = as_text(declared.get("collectionFormat"))
        style, explode = _COLLECTION_FORMATS.get(collection, style), collection == "multi"
    if not references.types(schema) and "anyOf" not in schema and style != "json":
        schema = schema | {"type": "object" if style == "deepObject" else "string"}
    if "example" in declared:
        schema = schema | {"example": declared["example"]}
    required = declared.get("required") in (True, "true")
    default = _only_value(schema) if required and location in ("query", "header") else None
    parameter = Parameter(
        name=as_text(declared["name"]),
        location=location,
        required=required and default is None,
        default=default,
        style=style,
        explode=explode,
        type=main_type(schema, references),
        allow_reserved=declared.get("allowReserved") is True,
    )
    return Input(parameter, schema, as_text(declared.get("description")))


def _only_value(schema: Schema) -> Any:
    """What to send for a required parameter, such as an API version, that the caller leaves out."""
    choices = as_list(schema.get("enum"))
    value = schema.get("default", choices[0] if len(choices) == 1 else schema.get("const"))
    return value if type(value) in (str, int, bool) else None


def main_type(schema: Schema, references: References) -> str:
    types = references.types(schema)
    return "string" if "string" in types or not types else types[0]


def is_supplied(candidate: Input, schemes: Collection[SecurityScheme]) -> bool:
    """Whether only the tenant's connection may set this, and never the AI."""
    parameter = candidate.parameter
    name = folded(parameter.name)
    if parameter.location in ("header", "cookie"):
        if is_credential_header(name) or _IDENTIFYING.search(name) or _IDEMPOTENCY.search(name):
            return True
    elif parameter.location == "query" and is_api_key_name(name):
        return True
    if name == "token" and parameter.location in ("query", "field"):
        return words(candidate.description or as_text(candidate.schema.get("description")))[:1] in (
            ["authentication"],
            ["auth"],
        )
    return any(
        (scheme.location, scheme.parameter.lower()) == (parameter.location, parameter.name.lower())
        for scheme in schemes
    )


def idempotency_header(parameters: list[Parameter]) -> str:
    headers = (each.name for each in parameters if each.location == "header")
    return next((name for name in headers if _IDEMPOTENCY.search(folded(name))), "")
