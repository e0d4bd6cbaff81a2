import pytest
import redis
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder

from relayport import diagnosis
from relayport.local.processes import free_port


@pytest.fixture
def report(db, capsys, monkeypatch, redis_server):
    """What the doctor says of the test database, which has no worker and no sweeper."""
    monkeypatch.setattr(diagnosis, "PATIENCE_SECONDS", 0)

    def run():
        with pytest.raises(CommandError, match="needs attention"):
            call_command("doctor")
        return " ".join(capsys.readouterr().out.split())

    yield run
    redis.from_url(redis_server.url).delete(*diagnosis.QUEUES)


def test_missing_processes_are_named_with_their_commands(report):
    said = report()
    assert "ok Postgres" in said
    assert "No worker answered on the queue relayport.jobs. -> Start `relayport worker`" in said
    assert "No sweeper is connected to Postgres. -> Start `relayport sweeper`" in said


def test_what_depends_on_a_failed_check_is_skipped(report, settings):
    settings.REDIS_URL = f"redis://:hidden-password@127.0.0.1:{free_port()}"
    MigrationRecorder.Migration.objects.filter(app="sessions").delete()
    said = report()
    assert "Migrations not yet applied: 1 -> Run `relayport migrate`. skipped Stored" in said
    assert "FAILED Redis" in said and "skipped Workers" in said
    assert "hidden-password" not in said
