"""`doctor` goes by what works, not by names and memberships."""

import pytest
from django.db import connection

from relayport.doctor import diagnosis
from relayport_tenants.base import heartbeat
from relayport_tenants.isolation.role_grants import roles_are_ready
from relayport_tenants.isolation.roles import Roles


def test_a_role_that_cannot_be_taken_on_is_found(db):
    assert list(diagnosis.schema()) == []
    with connection.cursor() as cursor:
        tool = Roles.of(cursor).tool
        cursor.execute(
            "CREATE OR REPLACE FUNCTION relayport_tool_role() RETURNS text"
            f" LANGUAGE sql AS $$ SELECT '{tool}_gone' $$"
        )
    assert roles_are_ready()
    [found] = diagnosis.schema()
    assert tool in found.problem


@pytest.mark.usefixtures("db", "redis_server")
def test_the_last_beat_of_a_stopped_sweeper_does_not_count(monkeypatch):
    monkeypatch.setattr(diagnosis, "PATIENCE_SECONDS", 0)
    heartbeat.beat()
    assert heartbeat.last_beat() and len(list(diagnosis.sweeper())) == 1
