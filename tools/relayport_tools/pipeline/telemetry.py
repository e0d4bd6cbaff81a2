"""One log line and one measurement for each call. Neither holds arguments or results."""

from functools import cache

import structlog
from prometheus_client import Counter, Histogram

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


def observe(state: CallState, reply: Reply) -> None:
    tool = state.tool.name if state.tool else ""
    transport, seconds = state.request.transport, state.seconds
    calls, durations = _series(tool, transport, reply.outcome)
    calls.inc()
    durations.observe(seconds)
    log.info(
        "call",
        call_id=str(state.id),
        tenant=state.call.tenant.slug if state.is_authenticated else None,
        tool=tool,
        transport=transport,
        outcome=reply.outcome,
        ms=round(seconds * 1000, 1),
    )
