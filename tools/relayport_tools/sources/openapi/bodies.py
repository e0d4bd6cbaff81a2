"""Reads an operation's request body as arguments."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.openapi.parameters import main_type, read_input
from relayport_tools.sources.openapi.requests import FORM, MULTIPART
from relayport_tools.sources.operations import Parameter, Schema, Unusable
from relayport_tools.sources.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

JSON = "application/json"
_MAX_FIELDS = 200  # a body with more is one argument


@dataclass(frozen=True)
class Body:
    media_type: str = ""
    inputs: list[Input] = field(default_factory=list)
    required: bool = False
    open_ended: bool = False


def bare_media_type(media_type: Any) -> str:
    return as_text(media_type).partition(";")[0].strip().lower()


def is_file(schema: Schema, references: References) -> bool:
    options = [schema, *map(references.flat, schema.get("anyOf", []))]
    return any(
        each.get("type") == "file"
        or each.get("format") == "binary"
        or each.get("contentMediaType") == "application/octet-stream"
        for option in options
        for each in (option, references.flat(option.get("items")))
    )


def read_body(
    operation: dict[str, Any],
    declared: list[dict[str, Any]],
    consumes: list[Any],
    references: References,
) -> Body:
    """`declared` are the operation's parameters, among which OpenAPI 2.0 has its bodies."""
    if form := [each for each in declared if each.get("in") == "formData"]:
        offered = set(map(bare_media_type, consumes))
        media_type = MULTIPART if MULTIPART in offered and FORM not in offered else FORM
        inputs = [read_input(each, "field", references) for each in form]
        return Body(media_type, _without_files(inputs, references))
    body = references.follow(operation.get("requestBody"))
    for each in declared:
        if each.get("in") == "body":
            body = each | {"content": {as_text(name): each for name in consumes or [JSON]}}
    content = {
        bare_media_type(name): as_dict(media)
        for name, media in as_dict(body.get("content")).items()
    }
    if not content:
        return Body()
    media_type = min(content, key=_preference)
    media, required = content[media_type], body.get("required") is True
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
    order = [JSON, "application/merge-patch+json", "json", FORM, MULTIPART, "*", "text/"]
    return next((rank for rank, part in enumerate(order) if part in media_type), len(order))


def _fields(
    schema: Schema, media: dict[str, Any], media_type: str, required: bool, references: References
) -> Body | None:
    """An object's properties as arguments of their own, unless it does not list them."""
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
        is_styled = "style" in encoding or "explode" in encoding
        as_json = json_type == "object" or "json" in as_text(encoding.get("contentType"))
        style = as_text(encoding.get("style")) or ("json" if as_json and not is_styled else "form")
        parameter = Parameter(
            name=name,
            location="field",
            required=is_required,
            style=style,
            explode=encoding.get("explode", style == "form") is True,
            type=json_type,
        )
        inputs.append(Input(parameter, field_schema))
    if "json" not in media_type:
        inputs = _without_files(inputs, references)
    # A discriminator with no list of choices means that subtypes bring fields of their own.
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
