"""Collects another MCP server's whole list of tools, whatever is wrong with some of them."""

import json
from collections.abc import Callable
from typing import Any

import pydantic
from mcp import Client, MCPError, types

from relayport_tools.sources.reading.collecting import MAX_OPERATIONS
from relayport_tools.sources.reading.parsing import as_dict


class ToolListing:
    """Reads every page of `tools/list`.

    It is also installed as the client's middleware, because the client would otherwise refuse a
    whole page over one malformed tool.
    """

    def __init__(self, is_http_failure: Callable[[], bool]) -> None:
        self._is_http_failure = is_http_failure
        self._page: list[dict[str, Any]] = []

    async def __call__(self, context: Any, call_next: Any) -> Any:
        result = await call_next(context)
        if context.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._page = list(map(_definition, result["tools"]))
        return result | {"tools": list(map(_outline, self._page))}

    async def definitions(self, client: Client) -> list[dict[str, Any]]:
        """Every tool's definition. Each has a `name`, which is empty if the server gave none."""
        found: dict[str, dict[str, Any]] = {}
        cursor: str | None = None
        asked: set[str | None] = set()
        # An empty string is a valid cursor, so it is followed. A server that uses it to mean "the
        # end" will either start again, which stops this loop, or answer with an error.
        while cursor not in asked and len(found) <= MAX_OPERATIONS:
            asked.add(cursor)
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                # Its subclasses are for a timeout or a lost connection.
                if cursor != "" or type(error) is not MCPError or self._is_http_failure():
                    raise
                break
            # The client drops a tool whose `x-mcp-header` the protocol forbids.
            allowed = {tool.name for tool in page.tools}
            found |= {
                json.dumps(each, sort_keys=True): each
                for each in self._page
                if each["name"] in allowed
            }
            cursor = page.next_cursor
        return list(found.values())


def dump_model(model: pydantic.BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _definition(listed: Any) -> dict[str, Any]:
    try:
        # Stored digests are of this form.
        return dump_model(types.Tool.model_validate(listed, by_name=False))
    except pydantic.ValidationError:
        name = as_dict(listed).get("name")
        return as_dict(listed) | {"name": name if isinstance(name, str) else ""}


def _outline(definition: dict[str, Any]) -> dict[str, Any]:
    """A minimal definition for the client, which reads only which arguments also go in headers."""
    schema = as_dict(definition.get("inputSchema"))
    properties = {name: as_dict(each) for name, each in as_dict(schema.get("properties")).items()}
    return {"name": definition["name"], "inputSchema": {"type": "object", "properties": properties}}
