"""GraphQL input types as JSON Schema."""

from typing import Any

import graphql
from django.utils.translation import gettext as _

from relayport_tenants.base.redaction.rule import is_secret_name
from relayport_tools.sources.operations import Parameter, Schema, Unusable
from relayport_tools.sources.reading.naming import words
from relayport_tools.sources.schemas.inputs import Input
from relayport_tools.sources.schemas.references import References

# A scalar is looked up by its name or the last word of it. An unknown one accepts any value.
_SCALARS: dict[str, Schema] = {
    **{
        word: {"type": "string"}
        for word in ("string", "id", "url", "uri", "html", "email", "cursor")
    },
    **{word: {"type": "string"} for word in ("time", "datetime", "timestamptz")},
    **{word: {"type": ["string", "number"]} for word in ("decimal", "money", "bigint", "long")},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "uuid": {"type": "string", "format": "uuid"},
}


class InputTypes:
    """Input objects become `definitions` of one JSON Schema, each when it is first needed."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self.references = References({"definitions": self.definitions})
        self._waiting: list[graphql.GraphQLInputObjectType] = []

    def inputs(self, field: graphql.GraphQLField) -> list[Input]:
        if any(map(_needs_upload, field.args.values())):
            raise Unusable(_("It uploads a file."))
        schemas = self._properties(field.args)
        while self._waiting:
            named = self._waiting.pop()
            properties = self._properties(named.fields)
            required = [name for name in properties if _is_required(named.fields[name])]
            self.definitions[named.name] |= {"properties": properties, "required": required}
        inputs = []
        for name, schema in schemas.items():
            flat = self.references.flat(schema)
            parameter = Parameter(
                name=name,
                location="variable",
                required=_is_required(field.args[name]),
                type=next(iter(self.references.types(flat)), "string"),
            )
            inputs.append(Input(parameter, flat))
        return inputs

    def _properties(self, fields: dict[str, Any]) -> dict[str, Schema]:
        properties = {}
        for name, field in fields.items():
            if not _is_upload(field):
                schema = self._schema(field.type)
                if field.description:
                    schema["description"] = field.description
                if schema.get("type") == "string" and is_secret_name(name):
                    schema["x-sensitive"] = True
                properties[name] = schema
        return properties

    def _schema(self, declared: Any) -> Schema:
        if isinstance(declared, graphql.GraphQLNonNull):
            return self._schema(declared.of_type) | {"nullable": False}
        schema: Schema
        if isinstance(declared, graphql.GraphQLList):
            schema = {"type": "array", "items": self._schema(declared.of_type)}
        elif isinstance(declared, graphql.GraphQLEnumType):
            schema = {"type": "string", "enum": list(declared.values)}
        elif isinstance(declared, graphql.GraphQLInputObjectType):
            if declared.name not in self.definitions:
                self.definitions[declared.name] = {"type": "object"}
                self._waiting.append(declared)
            schema = {"$ref": f"#/definitions/{declared.name}"}
        else:
            known = _SCALARS.get(declared.name.lower()) or _SCALARS.get(
                "".join(words(declared.name)[-1:])
            )
            schema = dict(known or {})
            if not graphql.is_specified_scalar_type(declared):
                schema["description"] = declared.description or declared.name
        # Null is how GraphQL clears a field, which differs from leaving it out.
        return schema | {"nullable": True}


def _is_required(field: Any) -> bool:
    return graphql.is_required_argument(field)


def _is_upload(field: Any) -> bool:
    named = graphql.get_named_type(field.type)
    return graphql.is_scalar_type(named) and named.name in ("Upload", "File", "FileUpload")


def _needs_upload(argument: graphql.GraphQLArgument) -> bool:
    inner = getattr(graphql.get_named_type(argument.type), "fields", {}).values()
    return _is_required(argument) and (
        _is_upload(argument) or any(_is_required(each) and _is_upload(each) for each in inner)
    )
