"""A member of staff calls a tenant's tool, through the same pipeline as any other caller."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from relayport.console.access import Access, Can
from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.models import Tenant
from relayport_tools.authoring.calls import Actor, CallRequest, Reply
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.schemas import without_sensitive
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline import call_tool
from relayport_tools.pipeline.verdict import OutcomeUnknown

# Keeps staff's keys apart from the customer's, so that neither replays the other's write.
KEY_PREFIX = "try-it:"
MAX_KEY_LENGTH = 200


@dataclass(frozen=True)
class Trial:
    reply: Reply
    # The result without its sensitive fields, or the error.
    body: Any


def is_live_write(tenant: Tenant, tool: Tool) -> bool:
    return tool.is_write and not tenant.sandbox


def is_unclear(tenant: Tenant, idempotency_key: str, reply: Reply) -> bool:
    """Whether a write under this key may have happened, though the reply is an error."""
    if not reply.error:
        return False
    # A lost commit is a 5xx too, and leaves no sign of whether it went through.
    if isinstance(reply.error, OutcomeUnknown) or reply.error.status >= 500:
        return True
    keys = IdempotencyKey.objects.filter(tenant=tenant, key=KEY_PREFIX + idempotency_key)
    return keys.exclude(status=IdempotencyKey.Status.DONE).exists()


def try_tool(
    access: Access,
    tenant: Tenant,
    tool: Tool,
    arguments: Any,
    *,
    confirmed: bool = False,
    idempotency_key: str = "",
    role: str = "",
    department: str = "",
) -> Trial:
    """`role` and `department` are for tools that are limited to some. The name is the staff's."""
    if is_live_write(tenant, tool):
        access.require(Can.TRY_LIVE_WRITES)
        if not confirmed:
            message = _("Confirm that this changes the real data of %(tenant)s.")
            raise ValidationError({"confirm": message % {"tenant": tenant.name}})
    if tool.is_write and not idempotency_key:
        message = _("A write needs a key, so that sending it again does not write again.")
        raise ValidationError({"idempotency_key": message})
    by = access.staff
    request = CallRequest(
        tenant.slug,
        by,
        by.channel,
        tool.name,
        decode(encode(arguments)),  # As a transport would have read them.
        actor=Actor(by.actor_id, by.name, role, department)._asdict(),
        idempotency_key=KEY_PREFIX + idempotency_key if tool.is_write else None,
    )
    reply = call_tool(request)
    body = decode(reply.body)
    return Trial(reply, body if reply.error else without_sensitive(body, tool.output_schema or {}))
