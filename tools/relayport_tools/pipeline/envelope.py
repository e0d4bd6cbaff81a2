"""Read and check the parts of a request that are the same for every tool."""

from typing import Any

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from relayport_tenants.audit.changes import Staff
from relayport_tenants.base.encoding import UNSTORABLE
from relayport_tenants.base.errors import SchemaViolation, ToolError
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.calls import Actor, CallRequest
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH


class Envelope:
    """A request's tool name, approval id, idempotency key, actor and arguments, safe to store.

    A malformed part is left empty, and its error is kept for `raise_if_malformed`. That way the
    caller is authenticated first, and the refusal can be written to the tenant's audit log.
    """

    def __init__(self, request: CallRequest) -> None:
        self._error = request.fault
        self.tool_name = UNSTORABLE.sub("\ufffd", request.tool[:MAX_IDENTIFIER_LENGTH])
        self.approval_id = self._identifier(request.approval_id, "approval_id")
        self.key = self._identifier(request.idempotency_key, "idempotency_key")
        self.actor = self._actor(request)
        self.arguments = self._arguments(request.arguments)

    def raise_if_malformed(self) -> None:
        if self._error:
            raise self._error

    def _identifier(self, value: Any, field: str) -> str:
        text = str(value) if type(value) is int else "" if value is None else value
        if (
            not isinstance(text, str)
            or len(text) > MAX_IDENTIFIER_LENGTH
            or UNSTORABLE.search(text)
        ):
            reason = _("{field} must be text of at most {limit} characters, with no NUL.")
            self._keep_first(
                SchemaViolation(format_lazy(reason, field=field, limit=MAX_IDENTIFIER_LENGTH))
            )
            return ""
        return text

    def _actor(self, request: CallRequest) -> Actor | None:
        claim = request.actor
        if claim is None:
            staff = request.credential
            return Actor(staff.actor_id, staff.name) if isinstance(staff, Staff) else None
        if not isinstance(claim, dict):
            self._keep_first(
                SchemaViolation(_("actor must be an object: id, name, role, department."))
            )
            return None
        actor = Actor(*(self._identifier(claim.get(f), f"actor.{f}") for f in Actor._fields))
        return actor if any(actor) else None

    def _arguments(self, given: Any) -> dict[str, Any]:
        arguments = {} if given is None else given
        try:
            if not isinstance(arguments, dict):
                raise SchemaViolation(_("arguments must be an object."))
            json_input.canonical(arguments)
        except SchemaViolation as error:
            self._keep_first(error)
            return {}
        return arguments

    def _keep_first(self, error: ToolError) -> None:
        self._error = self._error or error
