"""The half of tracing that needs the `tracing` extra. The standard OTEL_* variables steer it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from uuid import UUID

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from relayport_tenants.base.tracing import Stage

KINDS = {
    "call": trace.SpanKind.SERVER,
    "job": trace.SpanKind.CONSUMER,
    "delivery": trace.SpanKind.CLIENT,
}

_starting_call: ContextVar[UUID | None] = ContextVar("relayport_starting_call", default=None)


def _span_id_of(call_id: UUID) -> int:
    return call_id.int % 2**64


class _CallIds(RandomIdGenerator):
    """Gives a call's own span the ids that other processes work out from the call's id."""

    def generate_trace_id(self) -> int:
        return call_id.int if (call_id := _starting_call.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        call_id = _starting_call.get()
        return _span_id_of(call_id) if call_id else super().generate_span_id()

    def is_trace_id_random(self) -> bool:
        return False


# Our own provider, so that a host project's stays as it is.
_provider = TracerProvider(
    ALWAYS_ON,
    Resource.create({SERVICE_NAME: os.environ.get("OTEL_SERVICE_NAME", "relayport")}),
    id_generator=_CallIds(),
)
_provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
_tracer = _provider.get_tracer("relayport")
_w3c = TraceContextTextMapPropagator()


class _Span:
    def __init__(self, recording: trace.Span) -> None:
        self._recording = recording

    def describe(self, name: str, *, failure: str = "", **attributes: str | int | None) -> None:
        self._recording.update_name(name)
        self._recording.set_attributes(
            {f"relayport.{key}": value for key, value in attributes.items() if value is not None}
        )
        if failure:
            self.fail(failure)

    def fail(self, kind: str) -> None:
        self._recording.set_attribute("error.type", kind)
        self._recording.set_status(trace.StatusCode.ERROR)

    def headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        _w3c.inject(headers, trace.set_span_in_context(self._recording))
        return headers


@contextmanager
def span(stage: Stage, call_id: UUID, caller: object) -> Iterator[_Span]:
    recording = _start_call(call_id, caller) if stage == "call" else _start_after(stage, call_id)
    ours = _Span(recording)
    # An exception's text may quote a tenant's data, so only its type is kept.
    with trace.use_span(recording, True, record_exception=False, set_status_on_exception=False):
        try:
            yield ours
        except BaseException as error:
            ours.fail(type(error).__name__)
            raise


def _start_call(call_id: UUID, caller: object) -> trace.Span:
    """A caller's span is linked, not made the parent: it may not choose our ids or sampling."""
    claimed = _w3c.extract({"traceparent": caller} if isinstance(caller, str) else {})
    related = [trace.get_current_span(each).get_span_context() for each in (claimed, None)]
    links = [trace.Link(context) for context in related if context.is_valid]
    mark = _starting_call.set(call_id)
    try:
        return _tracer.start_span("call", Context(), KINDS["call"], links=links)
    finally:
        _starting_call.reset(mark)


def _start_after(stage: Stage, call_id: UUID) -> trace.Span:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    call = trace.SpanContext(call_id.int, _span_id_of(call_id), True, sampled)
    parent = trace.set_span_in_context(trace.NonRecordingSpan(call))
    return _tracer.start_span(stage, parent, KINDS[stage])
