"""One call of a GraphQL query or mutation: its requests, and what their replies mean."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext as _

from relayport_tenants.base.encoding import encode
from relayport_tenants.base.errors import NotFound, ToolError, UpstreamError
from relayport_tools.pipeline.verdict import NeedsMending, judge
from relayport_tools.sources.messages import Result, Send, UnsuccessfulReply, UpstreamRequest
from relayport_tools.sources.operations import (
    GraphQLBinding,
    Namespace,
    Operation,
    Paging,
    Parameter,
)
from relayport_tools.sources.paging.envelopes import Envelope, parse_envelope
from relayport_tools.sources.paging.walking import PagePosition, with_paging_values
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text
from relayport_tools.sources.replies.evidence import check_success, evidence_in
from relayport_tools.sources.replies.reasons import quoted
from relayport_tools.sources.replies.record_ids import written_id

_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/graphql-response+json, application/json",
}


def query_text(binding: GraphQLBinding, variables: Iterable[str]) -> str:
    """The GraphQL document for a call. No value is ever written into it."""
    names = list(variables)
    declared = ", ".join(f"${name}: {binding.variable_types[name]}" for name in names)
    selection = binding.selection
    if binding.connection:
        selection = binding.connection % selection
    elif binding.error_fields:
        errors = " ".join(f"{name} {inner}" for name, inner in binding.error_fields.items())
        selection = f"{selection.removesuffix('}')}{errors} }}"
    outer = {variable for each in binding.namespaces for variable in each.arguments}
    own = Namespace(field=binding.field, arguments={n: n for n in names if n not in outer})
    for step in (own, *reversed(binding.namespaces)):
        passed = ", ".join(f"{key}: ${n}" for n, key in step.arguments.items() if n in names)
        selection = f"{{ {step.field}{passed and f'({passed})'} {selection} }}"
    return f"{binding.root}{declared and f'({declared})'} {selection}"


def _not_found(name: str) -> NotFound:
    return NotFound(_("The upstream found no %(name)s for these arguments.") % {"name": name})


@dataclass(frozen=True)
class GraphQLCall:
    operation: Operation
    binding: GraphQLBinding
    values: dict[Parameter, Any]
    url: str
    send: Send

    def result(self) -> Result:
        value, partial = self._exchange(self.values)
        if value is None and self.binding.root == "query":
            raise _not_found(self.binding.field)
        if self.binding.root == "mutation" and isinstance(value, dict):
            self._raise_refusals(value)
            value = {
                key: each for key, each in value.items() if key not in self.binding.error_fields
            }
        check_success(self.operation, value, self.values)
        data = value if isinstance(value, dict) else {} if value is None else {"value": value}
        if partial:
            data = {"warning": quoted(partial)} | data
        return Result(data, record_id=written_id(self.operation, data, self.values))

    def page(self, paging: Paging, here: PagePosition) -> Envelope:
        value, partial = self._exchange(with_paging_values(paging, here, self.values))
        envelope = replace(
            parse_envelope(paging, value, {}), warning=quoted(partial) if partial else ""
        )
        if paging.items == ("edges",):
            return replace(envelope, rows=[as_dict(edge).get("node") for edge in envelope.rows])
        return envelope

    def _exchange(self, values: dict[Parameter, Any]) -> tuple[Any, list[Any]]:
        """Send the request. Returns the field's value, and any errors about parts of it."""
        if self.binding.only_groups:
            raise NeedsMending(
                _(
                    "%(name)s only groups other operations, so nothing was sent. An admin can "
                    "import the source again to get a tool for each of them."
                )
                % {"name": self.binding.field}
            )
        namespaces = self.binding.namespaces
        outer = {variable for each in namespaces for variable in each.arguments}
        variables = {
            each.argument if each.argument in outer else each.name: value
            for each, value in values.items()
        }
        body = {"query": query_text(self.binding, variables), "variables": variables}
        reply = self.send(UpstreamRequest("POST", self.url, dict(_HEADERS), encode(body)))
        is_success = 200 <= reply.status < 300
        # Servers that follow the GraphQL-over-HTTP rules explain a bad request under a 4xx.
        if not is_success and not (
            reply.status in (400, 422) and "json" in reply.header("content-type")
        ):
            raise UnsuccessfulReply(reply)
        content = as_dict(reply.content())
        errors = as_list(content.get("errors"))
        data = as_dict(content.get("data"))
        holder, missing = data, ""
        for namespace in namespaces:
            if holder.get(namespace.field, {}) is None:
                missing = namespace.field
            holder = as_dict(holder.get(namespace.field))
        value = holder.get(self.binding.field)
        if errors and value is None:
            paths = [as_list(as_dict(error).get("path")) for error in errors]
            raise self._error(
                errors,
                never_ran=not any(paths)
                and ((not is_success and not data) or "data" not in content),
                # The field itself had a value, and only reading a part of that failed.
                ran=any(len(path) > len(namespaces) + 1 for path in paths),
            )
        if not is_success:
            raise UnsuccessfulReply(reply)
        if missing:  # Nothing runs under a namespace that is null.
            raise _not_found(missing)
        if self.binding.field not in holder:
            raise UpstreamError(_("The upstream's reply is not a GraphQL result."))
        return value, errors

    def _raise_refusals(self, payload: dict[str, Any]) -> None:
        for name in self.binding.error_fields:
            if reported := payload.get(name):
                raise self._error(reported, flagged=True)
        # Some APIs instead return a union of the record and several error types.
        if as_text(payload.get("__typename")).endswith("Error"):
            raise self._error(payload, flagged=True)

    def _error(self, reported: Any, **facts: Any) -> ToolError:
        return judge(evidence_in(reported, **facts), is_write=self.operation.access == "write")
