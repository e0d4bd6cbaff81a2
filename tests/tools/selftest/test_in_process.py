"""The self-test, and our schemas, on our own connector in this process."""

import json
from datetime import UTC, datetime

import httpx2
import jsonschema_rs
import pytest
from django.test import Client

from relayport_events.models import Event
from relayport_events.webhooks import encode_event
from relayport_tenants.models import Tenant
from relayport_tools.manifests.schemas import published_schema
from relayport_tools.selftest.run import run_selftest
from tests.tools.selftest.running import SAMPLES, having


def through_django(request):
    answer = Client().generic(
        request.method,
        request.url.path,
        request.content,
        "application/json",
        headers=request.headers,
    )
    return httpx2.Response(answer.status_code, headers=answer.items(), content=answer.content)


@pytest.mark.parametrize("write", [False, True])
def test_the_sample_erp_passes(connector, settings, write):
    settings.RELAYPORT_TOOLSETS = [name for name in settings.RELAYPORT_TOOLSETS if "erp" in name]
    before = connector.on_hand()
    url = "http://testserver/t/acme" + ("/mcp" if connector.transport == "mcp" else "")

    report = run_selftest(
        url,
        connector.token,
        write=write,
        samples=SAMPLES if write else None,
        transport=httpx2.MockTransport(through_django),
    )

    assert having(report, "fail") == {}
    assert connector.on_hand() == before + write


def test_our_manifest_matches_our_schema(connector):
    jsonschema_rs.validate(published_schema("manifest"), connector.manifest().result)


@pytest.mark.parametrize("approval_id", ["", "apr_1"])
def test_our_events_match_our_schema(approval_id):
    event = Event(
        tenant=Tenant(slug="acme", timezone="Asia/Shanghai"),
        public_id="evt_1",
        type="orders.created",
        data_json='{"order_no":"SO-1"}',
        approval_id=approval_id,
        created_at=datetime(2026, 11, 9, tzinfo=UTC),
    )
    body, schema = json.loads(encode_event(event)), published_schema("event")

    jsonschema_rs.validate(schema, body, validate_formats=True)
    assert body.keys() <= schema["properties"].keys()
