"""Traces from real processes, as a collector on loopback receives them."""

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.fixtures.calls import MANAGER, demo_connector
from tests.fixtures.deployment import Deployment
from tests.fixtures.receivers import Receiver, answer
from tests.fixtures.waiting import wait_until

CALLERS_TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


class Collector(Receiver):
    def spans_of(self, trace_id):
        batches = [ExportTraceServiceRequest.FromString(each.body) for each in self.requests]
        spans = [
            span
            for batch in batches
            for resource in batch.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
            if span.trace_id.hex() == trace_id
        ]
        return sorted(spans, key=lambda span: span.start_time_unix_nano)


@pytest.fixture(scope="module")
def collector():
    with Collector() as running:
        yield running


@pytest.fixture(scope="module")
def hook():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module")
def traced(collector, hook):
    variables = {
        "RELAYPORT_TRACE_RATIO": "1",
        "RELAYPORT_TOOLSETS": "tests.toolsets.probes",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    }
    with Deployment(env=variables, workers=1) as running:
        running.api("POST", "tenants/acme/endpoints/", json={"url": hook.url}).raise_for_status()
        yield running


@pytest.fixture
def trace_of(traced, collector):
    """The spans of the call that the audit log has under this key."""

    def find(key, count):
        query = "SELECT DISTINCT call_id FROM relayport_audit_auditentry WHERE idempotency_key = %s"
        logged = traced.sql(query, [key])
        assert logged, traced.log
        [(call_id,)] = logged
        wait_until(lambda: len(collector.spans_of(call_id.hex)) >= count, 60)
        return collector.spans_of(call_id.hex)

    return find


def attributes(span):
    return {each.key: each.value.string_value or each.value.int_value for each in span.attributes}


def test_one_trace_runs_from_a_call_through_its_job_to_the_delivery(traced, trace_of, hook):
    arguments = {"adjustments": [{"sku": "TEST-1", "delta": 1}], "reason": "Private reason"}
    hook.script.append(answer(500))
    assert demo_connector(traced).call(
        "inventory.bulk_adjust", arguments, key="bulk", actor=MANAGER
    )["ok"]

    call, job, refused, delivered = spans = trace_of("bulk", 4)

    assert [span.name for span in spans] == [
        "call inventory.bulk_adjust",
        "job inventory.bulk_adjust",
        *["deliver jobs.succeeded"] * 2,
    ]
    assert [span.parent_span_id for span in spans] == [b"", *[call.span_id] * 3]
    assert attributes(call) == {
        "relayport.tenant": "acme",
        "relayport.transport": "mcp",
        "relayport.outcome": "ok",
    }
    assert attributes(job)["relayport.attempt"] == 1
    assert [bool(span.status.code) for span in spans] == [False, False, True, False]
    assert attributes(refused)["error.type"] == "500"
    sent = hook.requests[-1].headers["traceparent"]
    assert sent == f"00-{call.trace_id.hex()}-{delivered.span_id.hex()}-01"
    assert "Private" not in str(spans) and MANAGER["name"] not in str(spans)


@pytest.mark.parametrize(
    ("traceparent", "links"),
    [(f"00-{CALLERS_TRACE}-00f067aa0ba902b7-00", [CALLERS_TRACE]), ("00-x", []), ({"a": 1}, [])],
)
def test_a_callers_trace_is_linked(traced, trace_of, traceparent, links):
    acme, key = demo_connector(traced), f"linked {traceparent}"
    meta = {"traceparent": traceparent, "orgrelay/idempotency_key": f"mcp {key}"}
    acme.rpc("tools/call", {"name": "orders.search", "_meta": meta})
    headers = {"traceparent": str(traceparent), "Idempotency-Key": f"rest {key}"}
    acme.send("tools/orders.search", headers=headers)

    for transport in ("mcp", "rest"):
        [call] = trace_of(f"{transport} {key}", 1)
        assert attributes(call)["relayport.outcome"] == "ok"
        assert [link.trace_id.hex() for link in call.links] == links


def test_only_our_own_faults_mark_a_call_as_failed(traced, trace_of):
    acme = demo_connector(traced)
    acme.call("orders.get", {"order_no": "SO-0"}, key="refused")
    acme.call("probes.query", {"sql": "SELECT private_column"}, key="broken")

    [refused], [broken] = trace_of("refused", 1), trace_of("broken", 1)
    assert (attributes(refused)["relayport.outcome"], refused.status.code) == ("not_found", 0)
    assert attributes(broken)["error.type"] == "internal_error"
    assert "private_column" not in str(broken)
