"""A log line, a measurement and perhaps a span for each call. None holds arguments or results."""

from functools import cache

import structlog
from prometheus_client import Counter, Histogram

from relayport_tenants.tracing import Span
from relayport_tools.calls import Reply
from relayport_tools.pipeline.state import CallState

log = structlog.get_logger("relayport.calls")

# No tenant label: thousands of tenants would multiply every series. Admin has per-tenant figures.
CALLS = Counter("relayport_calls", "Tool calls.", ["tool", "transport", "outcome"])
CALL_SECONDS = Histogram(
    "relayport_call_seconds",
    "Time to answer a tool call.",
    ["tool"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 20),
)


@cache
def _series(tool: str, transport: str, outcome: str) -> tuple[Counter, Histogram]:
    return CALLS.labels(tool, transport, outcome), CALL_SECONDS.labels(tool)


def observe(state: CallState, reply: Reply, span: Span | None) -> None:
    tool = state.tool.name if state.tool else ""
    transport, seconds = state.request.transport, state.seconds
    outcome, tenant = reply.outcome, state.call.tenant.slug if state.is_authenticated else None
    calls, durations = _series(tool, transport, outcome)
    calls.inc()
    durations.observe(seconds)
    log.info(
        "call",
        call_id=str(state.id),
        tenant=tenant,
        tool=tool,
        transport=transport,
        outcome=outcome,
        ms=round(seconds * 1000, 1),
    )
    if span:
        failure = reply.error.code if reply.error and reply.error.status >= 500 else ""
        facts = {"tenant": tenant, "transport": transport, "outcome": outcome}
        span.describe(f"call {tool}".strip(), failure=failure, **facts)
