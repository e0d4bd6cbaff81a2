"""Reads OpenAPI 2.0 to 3.2."""

from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.openapi import parameters, paths, servers
from relayport_tools.sources.openapi.bodies import read_querystring, read_request_body
from relayport_tools.sources.openapi.responses import detect_listing, read_response
from relayport_tools.sources.openapi.wordpress import is_wordpress, with_brackets
from relayport_tools.sources.operations import Document, DocumentError, HttpBinding, Operation
from relayport_tools.sources.reading.collecting import Collector
from relayport_tools.sources.reading.naming import prose
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.inputs import describe_inputs
from relayport_tools.sources.schemas.outputs import page_schema, record_schema
from relayport_tools.sources.schemas.references import References
from relayport_tools.sources.schemas.summaries import description_of, title_of
from relayport_tools.sources.schemas.tags import ShapeReader


def read_openapi(document: dict[str, Any], url: str) -> Document:
    version = prose(document.get("openapi", document.get("swagger")), 20)
    if version.partition(".")[0] not in ("2", "3"):
        raise DocumentError(
            _("OpenAPI version “%(version)s” is not supported. Use 2.0, 3.0, 3.1 or 3.2.")
            % {"version": version}
        )
    collector = Collector()
    reader = _Reader(document, url, collector)
    for path, declared in as_dict(document.get("paths")).items():
        if path.startswith("x-"):
            continue
        with collector.attempt(path):
            item = reader.references.follow(declared)
            for method, operation in paths.operations_of(path, item, collector):
                with collector.attempt(f"{method} {path}"):
                    collector.add(reader.operation(method, path, item, operation))
    paths.report_unsupported_sections(document, collector)
    info = as_dict(document.get("info"))
    return Document(
        kind="openapi",
        title=prose(info.get("title"), 200),
        version=prose(info.get("version"), 50),
        base_url=servers.base_url(document, url),
        security_schemes=tuple(reader.schemes),
        operations=tuple(collector.operations),
        skipped=tuple(collector.skipped),
    )


class _Reader:
    def __init__(self, document: dict[str, Any], url: str, collector: Collector) -> None:
        self.document, self.collector = document, collector
        self.references = References(document)
        self.servers = servers.Servers(document, url)
        self.shapes = ShapeReader(self.references)
        self.schemes = servers.security_schemes(document, self.references)

    def operation(self, method: str, path: str, item: dict[str, Any], source: Any) -> Operation:
        identity, references = f"{method} {path}", self.references
        references.check_expanded_size(source, identity)
        source = references.follow(source)
        operation_id = prose(source.get("operationId"), 300)
        # A fragment is how some documents tell operations on one path apart.
        path = "/" + path.partition("#")[0].lstrip("/")

        server = self.servers.own(source, item)
        declared = parameters.declared_parameters(references, item, source)
        for name in parameters.with_unknown_location(declared):
            self.collector.skip(f"parameter {name} of {identity}", _("Its place is unknown."))
        answers_as = "GET" if method == "QUERY" else method  # a QUERY is a GET with a body
        body = read_request_body(source, declared, self._inherited(source, "consumes"), references)
        response = read_response(
            answers_as, source, self._inherited(source, "produces"), references
        )
        inputs, supplied = [], []
        outside_body = parameters.read_parameters(declared, path, references)
        for each in (*outside_body, *read_querystring(declared, references), *body.inputs):
            if parameters.is_supplied(each, self.schemes):
                supplied.append(each.parameter)
            else:
                inputs.append(each)

        if listing := detect_listing(
            answers_as, path, operation_id, response.schema, inputs, references
        ):
            inputs = listing.inputs
        if is_wordpress(servers.base_url(self.document, "") + path):
            inputs = with_brackets(inputs, body.media_type, references)
        paged = listing is not None
        output = (
            page_schema(listing.row, references)
            if listing
            else record_schema(response.schema, references)
        )
        arguments, input_schema = describe_inputs(
            inputs, references, paged=paged, open_ended=body.open_ended
        )
        summary = as_text(source.get("summary") or item.get("summary"))
        details = as_text(source.get("description"))
        title = title_of(summary)
        return Operation(
            identity=identity,
            access="read" if method in paths.READING_METHODS else "write",
            title=title,
            description=description_of(summary, details, output=output, paged=paged),
            deprecated=source.get("deprecated") is True,
            tags=tuple(filter(None, (prose(tag, 100) for tag in as_list(source.get("tags"))))),
            operation_id=operation_id,
            input_schema=input_schema,
            output_schema=output,
            paging=listing.paging if listing else None,
            idempotency_header=parameters.idempotency_header(supplied),
            shapes=self.shapes.read(body.schema),
            binding=HttpBinding(
                method=method,
                path=path,
                parameters=(*arguments, *supplied),
                media_type=body.media_type,
                content_type=body.content_type,
                body_required=body.required,
                open_body=body.open_ended,
                accept=response.accept,
                server=server,
            ),
        )

    def _inherited(self, operation: dict[str, Any], key: str) -> list[Any]:
        return as_list(operation.get(key) or self.document.get(key))
