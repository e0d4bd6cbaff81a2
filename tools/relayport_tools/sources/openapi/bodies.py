"""Reads an operation's request body as arguments."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.openapi.media_types import (
    FORM,
    JSON,
    MULTIPART,
    bare_media_type,
    content_type_of,
)
from relayport_tools.sources.openapi.parameters import main_type, read_input
from relayport_tools.sources.operations import Parameter, Schema, Unusable
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

_MAX_FIELDS = 200  # a body with more is one argument


@dataclass(frozen=True)
class Body:
    media_type: str = ""
    inputs: list[Input] = field(default_factory=list)
    required: bool = False
    open_ended: bool = False
    content_type: str = ""  # the media type as declared, if that says more
    schema: Any = None  # as the document has it


def is_file(schema: Schema, references: References) -> bool:
    options = [schema, *map(references.flat, schema.get("anyOf", []))]
    return any(
        each.get("type") == "file"
        or each.get("format") == "binary"
        or each.get("contentMediaType") == "application/octet-stream"
        for option in options
        for each in (option, references.flat(option.get("items")))
    )


def read_request_body(
    operation: dict[str, Any],
    declared: list[dict[str, Any]],
    consumes: list[Any],
    references: References,
) -> Body:
    """`declared` are the operation's parameters, among which OpenAPI 2.0 has its bodies."""
    if form := [each for each in declared if each.get("in") == "formData"]:
        offered = {bare_media_type(name): name for name in consumes}
        media_type = MULTIPART if MULTIPART in offered and FORM not in offered else FORM
        inputs = [read_input(each, "field", references) for each in form]
        read = Body(media_type, _without_files(inputs, references))
        return _as_declared(read, offered.get(media_type, media_type))
    body = references.follow(operation.get("requestBody"))
    for each in declared:
        if each.get("in") == "body":
            body = each | {"content": {as_text(name): each for name in consumes or [JSON]}}
    content = as_dict(body.get("content"))
    offered = {bare_media_type(name): name for name in content}
    if not offered:
        return Body()
    media_type = min(offered, key=_preference)
    media = references.follow(content[offered[media_type]])
    read = _read_content(body, media_type, media, references)
    return _as_declared(replace(read, schema=media.get("schema")), offered[media_type])


def read_querystring(declared: list[dict[str, Any]], references: References) -> list[Input]:
    """A parameter that is the whole query. A form's fields are ordinary query parameters."""
    whole = next((each for each in declared if each.get("in") == "querystring"), None)
    if whole is None:
        return []
    name, media = next(iter(as_dict(whole.get("content")).items()), (FORM, whole))
    media_type, media = bare_media_type(name), references.follow(media)
    schema, required = references.united(media.get("schema")), whole.get("required") is True
    types, is_json = references.types(schema), media_type.endswith("json")
    parameter = Parameter(
        name=as_text(whole.get("name")) or "query",
        location="querystring",
        required=required,
        style="json" if is_json else "simple",
        type=main_type(schema, references),
    )
    if media_type == FORM and types in ([], ["object"]):
        if form := _fields(schema, media, FORM, required, references):
            return [
                replace(each, parameter=each.parameter.model_copy(update={"location": "query"}))
                for each in form.inputs
            ]
        schema = schema | {"type": "object"}
        spread = {"location": "query", "style": "form", "type": "object"}
        parameter = parameter.model_copy(update=spread)
    elif not is_json:
        if media_type == FORM or {"object", "array"} & set(types):
            raise Unusable(
                _("Its query string is %(type)s, in a shape that cannot be written.")
                % {"type": media_type}
            )
        schema = schema | {"type": "string"}
    return [Input(parameter, schema, as_text(whole.get("description")))]


def _as_declared(body: Body, declared: Any) -> Body:
    content_type = content_type_of(declared)
    is_range = "*" in bare_media_type(declared) and body.media_type != JSON
    if is_range or content_type == body.media_type:
        return body
    return replace(body, content_type=content_type)


def _read_content(
    body: dict[str, Any], media_type: str, media: dict[str, Any], references: References
) -> Body:
    required = body.get("required") is True
    schema = references.united(media.get("schema"))
    types = references.types(schema)
    if is_file(schema, references):
        raise Unusable(_("It uploads a file."))
    if media_type in ("*/*", "application/*", "application/*+json", ""):
        media_type = JSON
    is_text = media_type.startswith("text/") or media_type.endswith(("xml", "yaml", "graphql"))
    if "json" not in media_type and media_type not in (FORM, MULTIPART):
        if not is_text:
            raise Unusable(_("It uploads a file (%(type)s).") % {"type": media_type})
        if {"object", "array"} & set(types):
            raise Unusable(
                _("Its body is %(type)s, not JSON, a form or text.") % {"type": media_type}
            )
        schema = schema | {"type": "string"}
    elif types == ["object"] and (
        fields := _fields(schema, media, media_type, required, references)
    ):
        return fields
    elif "json" not in media_type:
        schema = schema | {"type": "object"}
    parameter = Parameter(
        name="body", location="body", required=required, type=main_type(schema, references)
    )
    return Body(media_type, [Input(parameter, schema, as_text(body.get("description")))], required)


def _preference(media_type: str) -> int:
    # Only a merge patch says for certain that null clears a field.
    if media_type in (first := ["application/merge-patch+json", JSON]):
        return first.index(media_type) - len(first)
    order = ["merge-patch+json", "json", FORM, MULTIPART, "*", "text/"]
    return next((rank for rank, part in enumerate(order) if part in media_type), len(order))


def _fields(
    schema: Schema, media: dict[str, Any], media_type: str, required: bool, references: References
) -> Body | None:
    """An object's properties as separate arguments, or None if the body must stay one argument."""
    declared = as_dict(schema.get("properties"))
    others = schema.get("additionalProperties")
    if (not declared and others is not False) or len(declared) > _MAX_FIELDS or "anyOf" in schema:
        return None
    fields = references.writable_fields(schema)
    for name in as_list(schema.get("required")):
        if isinstance(name, str) and name not in declared:
            fields[name] = {}, True
    inputs = []
    for name, (field_schema, is_required) in fields.items():
        encoding = as_dict(as_dict(media.get("encoding")).get(name))
        json_type = main_type(field_schema, references)
        is_styled = not encoding.keys().isdisjoint(("style", "explode", "allowReserved"))
        as_json = json_type == "object" or "json" in as_text(encoding.get("contentType"))
        style = as_text(encoding.get("style")) or ("json" if as_json and not is_styled else "form")
        parameter = Parameter(
            name=name,
            location="field",
            required=is_required,
            style=style,
            explode=encoding.get("explode", style == "form") is True,
            type=json_type,
            allow_reserved=encoding.get("allowReserved") is True,
        )
        inputs.append(Input(parameter, field_schema))
    if "json" not in media_type:
        inputs = _without_files(inputs, references)
    # A discriminator may have subtypes that the document does not list.
    open_ended = (
        others not in (None, False) or "discriminator" in schema or "patternProperties" in schema
    )
    return Body(media_type, inputs, required, open_ended)


def _without_files(inputs: list[Input], references: References) -> list[Input]:
    """A form can do without an optional file, if it has anything else to send."""
    files = [each for each in inputs if is_file(each.schema, references)]
    if files and (len(files) == len(inputs) or any(each.parameter.required for each in files)):
        raise Unusable(_("It uploads a file."))
    return [each for each in inputs if not is_file(each.schema, references)]
