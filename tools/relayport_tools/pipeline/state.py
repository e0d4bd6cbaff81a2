"""What is known about a call as it moves through the pipeline, and its audit entry."""

import re
import time
import uuid
from types import TracebackType
from typing import Any

import orjson
from django.utils import translation
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.errors import SchemaViolation, ToolError
from relayport_tenants.models import Tenant
from relayport_tools import catalogue, json_input
from relayport_tools.calls import CALL_SECONDS, Actor, Call, CallRequest, Grant, Reply
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.definitions import Tool
from relayport_tools.schemas import without_sensitive

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class CallState:
    # Set once the caller is authenticated.
    call: Call
    grant: Grant

    def __init__(self, request: CallRequest) -> None:
        self.request = request
        self.id = uuid.uuid4()
        self.started = time.monotonic()
        self.deadline = self.started + CALL_SECONDS.value
        self.is_authenticated = False
        # An external write that is sent again because its first outcome is unknown.
        self.is_resend = False
        self.tool: Tool | None = None
        self.tool_name = UNSTORABLE.sub("\ufffd", request.tool[:MAX_IDENTIFIER_LENGTH])
        self.arguments: dict[str, Any] = {}
        self.canonical_arguments = b""
        self.fault = request.fault
        self.approval_id = self._identifier(request.approval_id, "approval_id")
        self.key = self._identifier(request.idempotency_key, "idempotency_key")
        self.actor = self._actor(request)
        self._read_arguments()
        self._language: translation.override | None = None

    def __enter__(self) -> "CallState":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._language:
            self._language.__exit__(kind, error, traceback)

    def _identifier(self, value: Any, field: str) -> str:
        text = str(value) if type(value) is int else "" if value is None else value
        if (
            not isinstance(text, str)
            or len(text) > MAX_IDENTIFIER_LENGTH
            or UNSTORABLE.search(text)
        ):
            reason = _("{field} must be text of at most {limit} characters, with no NUL.")
            self._note(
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
            self._note(SchemaViolation(_("actor must be an object: id, name, role, department.")))
            return None
        actor = Actor(*(self._identifier(claim.get(f), f"actor.{f}") for f in Actor._fields))
        return actor if any(actor) else None

    def _read_arguments(self) -> None:
        arguments = {} if self.request.arguments is None else self.request.arguments
        try:
            if not isinstance(arguments, dict):
                raise SchemaViolation(_("arguments must be an object."))
            self.canonical_arguments = json_input.canonical(arguments)
            self.arguments = arguments
        except SchemaViolation as fault:
            self._note(fault)

    def _note(self, fault: ToolError) -> None:
        self.fault = self.fault or fault

    def raise_if_malformed(self) -> None:
        if self.fault:
            raise self.fault

    def find_tool(self) -> None:
        self.tool = catalogue.find(self.tool_name) if self.tool_name else None

    @property
    def known_tool(self) -> Tool:
        assert self.tool is not None
        return self.tool

    @property
    def write_key(self) -> str:
        """Reads ignore keys."""
        return self.key if self.tool and self.tool.is_write else ""

    def authenticate(self, tenant: Tenant, grant: Grant) -> None:
        self.is_authenticated = True
        self.grant = grant
        self.call = Call(
            tenant,
            self.actor,
            self.approval_id or None,
            self.write_key or None,
            id=self.id,
            deadline=self.deadline,
            may_emit=bool(self.tool and self.tool.is_write),
            grant=grant,
        )
        if not self._language and translation.get_language() != tenant.django_language:
            self._language = translation.override(tenant.django_language)
            self._language.__enter__()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def entry(self, reply: Reply) -> dict[str, Any]:
        """The fields of this call's `AuditEntry`."""
        tool = self.tool
        return {
            **entry_for(self.call, self.grant, tool, reply),
            "kind": AuditEntry.Kind.CALL.value,
            "tool": tool.name if tool else self.tool_name,
            "transport": self.request.transport,
            "idempotency_key": self.key,
            "duration_ms": round(self.seconds * 1000),
            "arguments_json": self._arguments_for_log(),
        }

    def _arguments_for_log(self) -> str:
        # With no definition, there is no telling which values are sensitive.
        if self.tool is None:
            return ""
        if self.tool.has_sensitive_arguments:
            return orjson.dumps(without_sensitive(self.arguments, self.tool.input_schema)).decode()
        return self.canonical_arguments.decode()


def entry_for(call: Call, grant: Grant, tool: Tool | None, reply: Reply) -> dict[str, Any]:
    """The audit fields that calls and jobs share. A read's result is not kept."""
    record_id, result = "", reply.body if reply.error else b""
    if tool and tool.is_write and not reply.error:
        result, written = reply.body, reply.result or orjson.loads(reply.body)
        if tool.has_sensitive_results:
            written = without_sensitive(orjson.loads(result), tool.output_schema or {})
            result = orjson.dumps(written)
        record_id = UNSTORABLE.sub("", str(written.get("id", ""))[:MAX_IDENTIFIER_LENGTH])
    actor = call.actor
    return {
        "call_id": str(call.id),
        "tenant_id": call.tenant.pk,
        "tenant_slug": call.tenant.slug,
        "access": tool.access if tool else "",
        "token_id": grant.token_id,
        "token_name": grant.name,
        "approval_id": call.approval_id or "",
        "record_id": record_id,
        "outcome": reply.outcome,
        "actor_id": actor.id if actor else "",
        "actor_json": orjson.dumps(actor._asdict()).decode() if actor else "",
        "result_json": result.decode(),
    }
