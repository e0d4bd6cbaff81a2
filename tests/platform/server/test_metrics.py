from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from relayport_tools.jobs.models import Job
from tests.fixtures.calls import make_connector


def scraped(client, settings):
    settings.RELAYPORT_METRICS_TOKEN = "scraper"
    text = client.get("/metrics", headers={"Authorization": "bearer scraper"}).text
    families = text_string_to_metric_families(text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_without_a_token_nobody_is_let_in(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401


def test_backlogs_are_read_at_each_scrape(client, settings, db):
    tenant = make_connector("waiting", erp_data=False).tenant
    for minutes in (-20, -10, 10):
        due = timezone.now() + timedelta(minutes=minutes)
        Job.objects.create(tenant=tenant, call_id=uuid4(), next_attempt_at=due)

    values = scraped(client, settings)
    assert values["relayport_jobs_waiting"] == 2
    assert values["relayport_job_wait_seconds"] == pytest.approx(1200, abs=300)
    assert values["relayport_seal_lag_seconds"] > 0
    assert values["relayport_database_up"] == 1
