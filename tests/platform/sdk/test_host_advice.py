"""What a host project is told when something is amiss."""

import io
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations import Migration
from django.db.migrations.loader import MigrationLoader

from relayport.console.management.commands import doctor
from relayport.doctor.diagnosis import CHECKS, Problem
from relayport.embedding import table_checks
from relayport.sdk import Shared


@pytest.mark.parametrize(
    ("depends_on", "warned"), [("contenttypes", True), ("auth", False), ("admin", False)]
)
def test_opening_another_apps_table_needs_a_dependency(monkeypatch, depends_on, warned):
    loader = MigrationLoader(None)
    migration, key = Migration("0099_open", "sessions"), ("sessions", "0099_open")
    migration.operations = [Shared("auth.Group")]
    loader.graph.add_node(key, migration)
    loader.graph.add_dependency(migration, key, (depends_on, "0001_initial"))
    monkeypatch.setattr(table_checks, "MigrationLoader", lambda *args, **kwargs: loader)

    found = table_checks.check_dependencies()
    assert [each.id for each in found] == ["relayport.W006"] * warned
    if warned:
        assert "sessions.0099_open" in found[0].msg and "('auth', '00" in found[0].hint


def test_doctor_names_the_hosts_own_commands(monkeypatch):
    problem = Problem("Down.", "`relayport sweeper`, `relayport worker --queue jobs`")
    check = CHECKS[0]
    monkeypatch.setattr(doctor, "CHECKS", [replace(check, run=lambda: [problem])])
    monkeypatch.setattr(doctor, "is_hosted", lambda: True)
    with pytest.raises(CommandError):
        call_command("doctor", stdout=(output := io.StringIO()))
    assert "`manage.py sweeper`, `celery -A PROJECT worker --queues relayport.jobs`" in (
        output.getvalue()
    )
