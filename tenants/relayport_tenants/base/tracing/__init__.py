"""Optional OpenTelemetry traces, from a call through its job to the delivery of its events.

A trace's id is the call's id, which jobs and events already hold. So nothing is stored for
tracing, and every process comes to the same decision on whether a call is sampled.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Protocol
from uuid import UUID

from django.core import checks
from django.utils.translation import gettext as _

from relayport_tenants.base.conf import Setting

# The share of calls that are traced. At 0, the exporter is not even imported.
TRACE_RATIO: Setting[float] = Setting("RELAYPORT_TRACE_RATIO", 0.0)

Stage = Literal["call", "job", "delivery"]


class Span(Protocol):
    def describe(self, name: str, *, failure: str = "", **attributes: str | int | None) -> None:
        """Never give it arguments, results or the names of people."""

    def headers(self) -> dict[str, str]:
        """What lets the receiver of a request continue the trace."""


_UNTRACED = nullcontext()


def span(
    stage: Stage, call_id: UUID | None, caller: object = None
) -> AbstractContextManager[Span | None]:
    """Yields None unless the call is traced. `caller` is the `traceparent` that came with it."""
    ratio = TRACE_RATIO.value
    # The first 32 bits of a random UUID are all random.
    if not ratio or call_id is None or call_id.time_low >= ratio * 2**32:
        return _UNTRACED
    return _exported_span()(stage, call_id, caller)


def _exported_span() -> Callable[[Stage, UUID, object], AbstractContextManager[Span]]:
    # Imported late, since OpenTelemetry is an optional extra and slow to import.
    from relayport_tenants.base.tracing.exporting import span  # noqa: PLC0415

    return span


def check_tracing(**kwargs: Any) -> list[checks.CheckMessage]:
    if not 0 <= TRACE_RATIO.value <= 1:
        return [checks.Error(_("RELAYPORT_TRACE_RATIO must be from 0 to 1."), id="relayport.E030")]
    try:
        if TRACE_RATIO.value:
            _exported_span()
    except ModuleNotFoundError:
        problem = _("RELAYPORT_TRACE_RATIO is set, but OpenTelemetry is not installed.")
        return [checks.Error(problem, _("Install the extra `tracing`."), id="relayport.E031")]
    return []
