"""Reads the tools that an MCP server lists."""

import hashlib
import json
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.openapi.parameters import main_type
from relayport_tools.sources.operations import Document, McpBinding, Operation, Parameter, Unusable
from relayport_tools.sources.reading.collecting import Collector
from relayport_tools.sources.reading.naming import prose, standard_subject, words
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.inputs import Input, describe_inputs
from relayport_tools.sources.schemas.outputs import record_schema
from relayport_tools.sources.schemas.references import References
from relayport_tools.sources.schemas.summaries import description_of, title_of
from relayport_tools.sources.schemas.tags import ShapeReader

_REVIEWED = ("title", "description", "inputSchema", "outputSchema", "annotations")


def digest_of(definition: dict[str, Any]) -> str:
    reviewed = json.dumps([definition.get(key) for key in _REVIEWED], sort_keys=True)
    return hashlib.sha256(reviewed.encode()).hexdigest()


def read_listing(listing: dict[str, Any], url: str, subject: str) -> Document:
    """`listing` is a result of `tools/list`. `subject` is the domain of tools that suggest none."""
    collector = Collector()
    by_name: dict[str, list[dict[str, Any]]] = {}
    for index, listed in enumerate(as_list(listing.get("tools"))):
        if name := as_text(as_dict(listed).get("name")):
            by_name.setdefault(name, []).append(listed)
        else:
            collector.skip(f"tools[{index}]", _("It has no name."))
    for name, definitions in by_name.items():
        with collector.attempt(name):
            if len(set(map(digest_of, definitions))) > 1:
                raise Unusable(_("The server lists different tools under this name."))
            collector.add(_operation(name, definitions[0], subject))
    server = as_dict(listing.get("serverInfo"))
    return Document(
        kind="mcp",
        title=prose(server.get("title") or server.get("name"), 200),
        version=prose(server.get("version"), 50),
        base_url=url,
        operations=tuple(collector.operations),
        skipped=tuple(collector.skipped),
    )


def _has_readable_inputs(definition: dict[str, Any]) -> bool:
    schema = definition.get("inputSchema")
    if schema is None:
        # It takes no arguments, unless they are described under another format's key.
        return not (definition.get("input_schema") or definition.get("parameters"))
    if not isinstance(schema, dict):
        return False
    declared = schema.get("type") or "object"
    return "object" in (as_list(declared) or [declared]) and isinstance(
        schema.get("properties") or {}, dict
    )


def _operation(name: str, definition: dict[str, Any], subject: str) -> Operation:
    if not _has_readable_inputs(definition):
        raise Unusable(_("Its inputSchema does not describe an object."))
    if as_dict(definition.get("execution")).get("taskSupport") == "required":
        raise Unusable(_("It runs only as an MCP task."))
    # Each schema is a document of its own, as far as `$ref` goes.
    given, returned = (as_dict(definition.get(key)) for key in ("inputSchema", "outputSchema"))
    references = References(given)
    references.check_expanded_size(given, name)
    whole = references.united(given)
    inputs = [
        Input(
            Parameter(
                name=field, location="variable", required=needed, type=main_type(schema, references)
            ),
            schema,
        )
        for field, (schema, needed) in references.writable_fields(whole).items()
    ]
    is_open = whole.get("additionalProperties") not in (None, False)
    parameters, input_schema = describe_inputs(inputs, references, paged=False, open_ended=is_open)
    hints = as_dict(definition.get("annotations"))
    title = title_of(as_text(definition.get("title") or hints.get("title")))
    prefix, dot, _action = name.partition(".")
    return Operation(
        identity=name,
        # The hint is the server's own claim. It counts once an admin agrees with it.
        access="write",
        title=title,
        description=description_of(
            as_text(definition.get("description")) or title, output=None, paged=False
        ),
        tags=(prefix if dot else standard_subject(words(name)) or subject,),
        operation_id=name,
        input_schema=input_schema,
        shapes=ShapeReader(references).read(given),
        output_schema=record_schema(returned, References(returned)),
        binding=McpBinding(
            tool=name,
            parameters=tuple(parameters),
            open_body=is_open,
            says_read_only=hints.get("readOnlyHint") is True,
            digest=digest_of(definition),
        ),
    )
