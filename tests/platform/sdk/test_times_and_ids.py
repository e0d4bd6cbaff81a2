"""Dates, durations and long ids in tools from models and viewsets."""

from datetime import datetime, timedelta

import pytest

from relayport.sdk import InvalidArguments
from relayport_tools.catalogue import registry
from tests.fixtures.portable_rules import faults_in
from tests.platform.sdk.desk.models import Label, Ticket

LONG = 1234567890123456789
MOMENTS = {
    "before": "2026-02-28T23:59:59.999999+08:00",
    "first": "2026-03-01T00:00:00+08:00",
    "last": "2026-03-01T23:59:59.999999+08:00",
    "after": "2026-03-02T00:00:00+08:00",
}


def test_a_bare_date_means_that_whole_day_in_the_tenants_zone(desk):
    for code, moment in MOMENTS.items():
        Ticket.objects.create(company_id=7, code=code, due_at=datetime.fromisoformat(moment))

    def found(tool, argument, value="2026-03-01"):
        return {row["code"] for row in desk.call(tool, {argument: value}, actor="ann")["items"]}

    for tool in ("tickets.search", "api.search"):
        assert found(tool, "due_at__lte") == {"before", "first", "last"}
        assert found(tool, "due_at__lt") == {"before"}
        assert found(tool, "due_at__gte") == {"first", "last", "after"}
        assert found(tool, "due_at__gt") == {"after"}
        assert found(tool, "due_at__lte", "2026-03-01T00:00:00") == {"before", "first"}
        assert found(tool, "due_at__lte", "9999-12-31") == MOMENTS.keys()
    assert found("tickets.search", "due_at") == {"first", "last"}
    assert found("api.search", "due_before") == {"before", "first", "last"}


def test_a_duration_states_its_format_and_refuses_what_could_be_misread(desk):
    effort = registry.find("tickets.update").published_schema["properties"]["effort"]
    assert "PT2H15M" in effort["description"]
    for unclear in ("2:15", "135", 135, "two hours"):
        with pytest.raises(InvalidArguments, match=r"effort: .*PT2H15M"):
            desk.call("tickets.update", {"code": "t-1", "effort": unclear})
    for clear, minutes in (("PT2H15M", 135), ("1 02:15:00", 1575), ("", 1575)):
        desk.call("tickets.update", {"code": "t-1", "name": "Slow", "effort": clear})
        assert Ticket.objects.get(company=7).effort == timedelta(minutes=minutes)
    desk.call("tickets.update", {"code": "t-1", "effort": None, "priority": "1"})
    assert Ticket.objects.get(company=7).effort is None


def test_a_long_id_is_text_and_works_when_sent_back(desk):
    Label.objects.create(pk=LONG, company_id=7, name="Long")
    Ticket.objects.create(pk=LONG, company_id=7, code="long")
    changed = desk.call("tickets.update", {"code": "long", "labels": f'["{LONG}"]'})
    assert changed["record"]["labels"] == [str(LONG)]
    assert desk.call("api.get", {"id": str(LONG)}, actor="ann")["id"] == str(LONG)


def test_their_published_schemas_are_portable(desk):
    for name in ("tickets.search", "tickets.update", "api.search", "api.create"):
        assert faults_in(registry.find(name).published_schema) == []
