"""The OpenAPI document of one tenant's REST endpoint."""

from typing import Any

from relayport_tools import contract
from relayport_tools.authoring.definitions import Tool, in_language
from relayport_tools.authoring.schemas import ERROR_SCHEMA, Schema
from relayport_tools.catalogue.manifest import connector_details
from relayport_tools.transports.discovery import success_schemas

_ERRORS = {
    "400": "invalid_arguments",
    "401": "unauthorized",
    "403": "forbidden",
    "404": "not_found or unknown_tool",
    "409": "conflict or idempotency_conflict",
    "413": "invalid_arguments",
    "422": "invalid_arguments",
    "429": "rate_limited",
    "500": "internal_error",
    "502": "upstream_error",
}
_HEADERS = {
    contract.REST_ACTOR: "Who asked: base64url JSON with id, name, role and department.",
    contract.REST_APPROVAL_ID: "The approval under which this write is made.",
    contract.REST_IDEMPOTENCY_KEY: "A repeat of a key gets the first result and changes nothing.",
}


def openapi_document(
    base_url: str, tools: list[Tool], language: str, *, may_be_held: bool = False
) -> dict[str, Any]:
    details = connector_details()
    manifest = {"operationId": "manifest", "responses": _responses({"type": "object"})}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": in_language(details["name"], language),
            "version": details.get("version", ""),
        },
        "servers": [{"url": base_url}],
        "security": [{"token": []}],
        "paths": {
            "/manifest": {"get": manifest},
            **{
                f"/tools/{tool.name}": {"post": _operation(tool, language, may_be_held)}
                for tool in tools
            },
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Error": ERROR_SCHEMA},
            "responses": {
                f"Error{status}": _json({"$ref": "#/components/schemas/Error"}, description=codes)
                for status, codes in _ERRORS.items()
            },
        },
    }


def _operation(tool: Tool, language: str, may_be_held: bool) -> dict[str, Any]:
    body: Schema = {"type": "object", "properties": {"arguments": tool.published_schema}}
    if needs_arguments := bool(tool.input_schema.get("required")):
        body["required"] = ["arguments"]
    success = success_schemas(tool, may_be_held=may_be_held)
    return {
        "operationId": tool.underscore_name,
        "tags": [tool.name.partition(".")[0]],
        "summary": in_language(tool.title, language),
        "description": tool.full_description,
        "deprecated": bool(tool.deprecated),
        "x-access": tool.access,
        "parameters": [
            {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
            for name, text in _HEADERS.items()
            if tool.is_write or name == contract.REST_ACTOR
        ],
        "requestBody": _json(body, required=needs_arguments),
        "responses": _responses({"anyOf": success} if len(success) > 1 else success[0]),
    }


def _responses(success: Schema) -> dict[str, Any]:
    errors = {status: {"$ref": f"#/components/responses/Error{status}"} for status in _ERRORS}
    return {"200": _json(success, description="The result."), **errors}


def _json(schema: Schema, **fields: Any) -> dict[str, Any]:
    return {**fields, "content": {"application/json": {"schema": schema}}}
