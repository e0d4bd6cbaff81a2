"""What is known about a call, or an attempt at a job, as it moves through the pipeline."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import structlog
from django.utils import translation
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from relayport_events.outbox import PendingEvent
from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.base.errors import SchemaViolation, ToolError
from relayport_tenants.isolation.context import setting
from relayport_tenants.models import Tenant
from relayport_tenants.scope import run_in_scope, scope_per_statement, wrapping_commit_hooks
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.calls import (
    CALL_SECONDS,
    Actor,
    Call,
    CallRequest,
    Grant,
    Reply,
    running_call,
)
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.pipeline.audit_entries import UNSTORABLE, entry_for
from relayport_tools.pipeline.sensitive import hiding_secrets, secrets_of

log = structlog.get_logger("relayport.calls")

# Beside the arguments in an audit entry. No argument can have a slash in its name.
ACROSS_TENANTS = "relayport/across_tenants"


def key_for_call(call_id: uuid.UUID) -> str:
    """The key under which a write is stored if it came with none."""
    return f"call-{call_id}"


class CallState:
    # Set once the caller is authenticated.
    call: Call
    grant: Grant

    def __init__(
        self, request: CallRequest, *, id: uuid.UUID | None = None, job_id: str | None = None
    ) -> None:
        self.request = request
        self.id = id or uuid.uuid4()
        self.job_id = job_id
        self.started = time.monotonic()
        self.deadline = self.started + CALL_SECONDS.value
        self.is_authenticated = False
        # A refusal that comes before the tool has run does not use up the key.
        self.has_run = False
        # An external write that is sent again because its first outcome is unknown.
        self.is_resend = False
        # The answer to its commit was lost. This is the reply, unless its key tells us more.
        self.unconfirmed: ToolError | None = None
        self.tool: Tool | None = None
        self.tool_name = UNSTORABLE.sub("\ufffd", request.tool[:MAX_IDENTIFIER_LENGTH])
        self.arguments: dict[str, Any] = {}
        self.fault = request.fault
        self.approval_id = self._identifier(request.approval_id, "approval_id")
        self.key = self._identifier(request.idempotency_key, "idempotency_key")
        self.actor = self._actor(request)
        self._read_arguments()
        self._until_done = ExitStack()

    def __enter__(self) -> "CallState":
        return self

    def __exit__(self, *error: Any) -> None:
        self._until_done.__exit__(*error)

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
            json_input.canonical(arguments)
            self.arguments = arguments
        except SchemaViolation as fault:
            self._note(fault)

    def _note(self, fault: ToolError) -> None:
        self.fault = self.fault or fault

    def raise_if_malformed(self) -> None:
        if self.fault:
            raise self.fault

    def find_tool(self) -> None:
        if tool := registry.find(self.tool_name) if self.tool_name else None:
            self.use_tool(tool)
        else:
            self.tool = None

    def use_tool(self, tool: Tool) -> Tool:
        """From here on, nothing that is logged holds what this tool takes to be secret."""
        if tool is not self.tool:
            self.tool = tool
            self._until_done.enter_context(hiding_secrets(tool, self.arguments))
        return tool

    @property
    def known_tool(self) -> Tool:
        assert self.tool is not None
        return self.tool

    @property
    def is_write(self) -> bool:
        return bool(self.tool and self.tool.is_write)

    @property
    def write_key(self) -> str:
        """What the write is stored under. Reads ignore keys, and a job's key is already taken."""
        if not self.is_write or self.job_id:
            return ""
        return self.key or (self.approval_id and key_for_call(self.id))

    def authenticate(self, tenant: Tenant, grant: Grant) -> None:
        self.is_authenticated = True
        self.grant = grant
        self.call = Call(
            tenant,
            self.actor,
            self.approval_id or None,
            (self.is_write and self.key) or None,
            id=self.id,
            deadline=self.deadline,
            may_emit=self.is_write,
            grant=grant,
        )
        self.call.job_id = self.job_id
        if translation.get_language() != tenant.django_language:
            self._until_done.enter_context(translation.override(tenant.django_language))

    @contextmanager
    def reading_in_scope(self) -> Iterator[None]:
        tenant = self.call.tenant
        with (
            scope_per_statement(tenant, may_commit=False),
            wrapping_commit_hooks(partial(run_in_scope, tenant, may_commit=False)),
        ):
            yield

    def run_hook(self, hook: Callable[[], Any]) -> None:
        """A commit hook that fails must not turn a committed write into an error."""
        try:
            with setting(running_call, self.call):
                hook()
        except Exception:
            log.exception("commit hook failed", reference=str(self.id))

    def close(self, reply: Reply) -> list[PendingEvent]:
        """The outcome is about to be stored. Returns the events that go with it."""
        if not self.is_authenticated:
            return []
        self.call.is_recorded = True
        self.call.may_emit &= not reply.error
        return [] if reply.error else self.call.events

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def entry(self, reply: Reply) -> dict[str, Any]:
        """The fields of this call's `AuditEntry`."""
        tool = self.tool
        entry = entry_for(self.call, tool, self.arguments, reply)
        if self.call.crossings:
            reasons = secrets_of(tool, self.arguments).redact(self.call.crossings)
            logged = decode(entry["arguments_json"] or "{}") | {ACROSS_TENANTS: reasons}
            entry["arguments_json"] = encode(logged).decode()
        return {
            **entry,
            "kind": AuditEntry.Kind.CALL.value,
            "tool": tool.name if tool else self.tool_name,
            "transport": self.request.transport,
            "idempotency_key": self.key,
            "duration_ms": round(self.seconds * 1000),
        }
