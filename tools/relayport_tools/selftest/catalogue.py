"""The tools that a connector declares, and which of them are safe to call."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jsonschema_rs

from relayport_tools.authoring.portable import as_enforced
from relayport_tools.contract import TOOL_NAME
from relayport_tools.manifests.schemas import compile_schema
from relayport_tools.selftest.wire import as_list, as_object


@dataclass
class PublishedTool:
    name: str
    entry: dict[str, Any]
    listing: dict[str, Any]
    read_only: bool

    @property
    def well_named(self) -> bool:
        return TOOL_NAME.fullmatch(self.name) is not None

    def declared(self, field: str) -> Any:
        """Over MCP a schema or description may be in `tools/list` alone."""
        return self.entry.get(field, self.listing.get(field))

    @property
    def input_schema(self) -> dict[str, Any]:
        return as_object(as_enforced(self.declared("inputSchema")))

    @property
    def properties(self) -> dict[str, Any]:
        return as_object(self.input_schema.get("properties"))

    @cached_property
    def input_validator(self) -> jsonschema_rs.Validator | None:
        return _validator(as_enforced(self.declared("inputSchema")))

    @cached_property
    def output_validator(self) -> jsonschema_rs.Validator | None:
        return _validator(self.declared("outputSchema"))

    def accepts(self, arguments: dict[str, Any]) -> bool:
        return self.input_validator is not None and self.input_validator.is_valid(arguments)


def _validator(schema: Any) -> jsonschema_rs.Validator | None:
    try:
        return compile_schema(schema) if isinstance(schema, dict) else None
    except ValueError:
        return None


def named(entries: Any) -> list[dict[str, Any]]:
    return [entry for entry in as_list(entries) if isinstance(as_object(entry).get("name"), str)]


def hint(entry: dict[str, Any]) -> Any:
    return as_object(entry.get("annotations")).get("readOnlyHint")


def read_catalogue(manifest: Any, listed: list[Any] | None) -> dict[str, PublishedTool]:
    """Read the declared tools. `listed` is the result of `tools/list`, or None over REST.

    A tool counts as a write unless every entry with its name says that it is read-only.
    """
    entries = named(as_object(manifest).get("tools"))
    listings = {listing["name"]: listing for listing in named(listed)}
    writes = {e["name"] for e in entries if e.get("access") != "read" or hint(e) is False}
    if listed is not None:
        writes |= {listing["name"] for listing in named(listed) if hint(listing) is not True}
        writes |= {entry["name"] for entry in entries} - listings.keys()
    by_name = {entry["name"]: entry for entry in entries}
    return {
        name: PublishedTool(name, entry, listings.get(name, {}), read_only=name not in writes)
        for name, entry in by_name.items()
    }
