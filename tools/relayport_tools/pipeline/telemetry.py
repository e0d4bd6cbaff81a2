"""A log line, a measurement and perhaps a span for each call. None holds arguments or results."""

import logging

from relayport_tenants.base.redaction.logs import TrustedLine
from relayport_tenants.base.tracing import Span
from relayport_tools.authoring.calls import Reply
from relayport_tools.pipeline.call_counts import CALL_COUNTS
from relayport_tools.pipeline.state import CallState

logger = logging.getLogger("relayport.calls")


def observe(state: CallState, reply: Reply, span: Span | None) -> None:
    tool = state.tool.name if state.tool else ""
    transport, seconds = state.request.transport, state.seconds
    outcome, tenant = reply.outcome, state.call.tenant.slug if state.is_authenticated else None
    CALL_COUNTS.add((tool, transport, outcome), seconds)
    line = TrustedLine(
        event="call",
        call_id=str(state.id),
        tenant=tenant,
        tool=tool,
        transport=transport,
        outcome=outcome,
        ms=round(seconds * 1000, 1),
    )
    logger.info(line)
    if span:
        failure = reply.error.code if reply.error and reply.error.status >= 500 else ""
        facts = {"tenant": tenant, "transport": transport, "outcome": outcome}
        span.describe(f"call {tool}".strip(), failure=failure, **facts)
