"""A tool's output schema. It names the upstream's fields but constrains none of them.

Clients that validate results throw away a good reply over a null or a number sent as text, and
upstreams send both, whatever their documents say.
"""

from itertools import islice
from typing import Any

from relayport_tools.sources.operations import Schema
from relayport_tools.sources.reading.naming import prose
from relayport_tools.sources.reading.parsing import as_dict
from relayport_tools.sources.schemas.references import References

MAX_FIELDS = 60


def record_schema(record: Any, references: References) -> Schema | None:
    fields = _fields(record, references)
    return {"type": "object", **fields} if fields else None


def page_schema(record: Any, references: References) -> Schema:
    fields = _fields(record, references)
    return {
        "type": "object",
        "properties": {
            "next_cursor": {"type": ["string", "null"]},
            "total": {"type": "integer"},
            "incomplete": {"description": "The upstream has more rows than it lets us ask for."},
            "items": {"type": "array", "items": fields},
        },
        "required": ["items"],
    }


def _fields(record: Any, references: References) -> Schema:
    """A record's `properties`, and whether its document says that it has others too."""
    whole = references.united(record)
    declared = as_dict(whole.get("properties"))
    fields = {}
    for name, field in islice(declared.items(), MAX_FIELDS):
        schema = references.flat(field)
        if schema.get("writeOnly") is not True:
            description = prose(schema.get("description"), 80)
            fields[name] = {"description": description} if description else {}
    is_open = whole.get("additionalProperties", False) is not False
    others = {"additionalProperties": True} if is_open else {}
    return {"properties": fields, **others} if fields else {}
