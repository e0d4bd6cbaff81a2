"""`after_restore`, for each state in which a backup can catch a write to another system."""

from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import claim_next
from relayport_tools.models import IdempotencyKey
from relayport_tools.recovery.unknown_writes import settle_write
from relayport_tools.sources.importing.changes import edit_tool, update_source
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import hang_up
from tests.tools.sources.shop import data
from tests.tools.sources.test_calling import WIDGET, create


@pytest.mark.parametrize("state", ["held", "running", "queued job", "running job"])
def test_it_is_not_sent_until_a_person_says_so(acme, source, upstream, state):
    update_source(TESTER, source, idempotency_header="Idempotency-Key")
    if state.endswith("job"):
        edit_tool(TESTER, source.tools.get(name="widgets.create"), job=True)
    upstream.default = hang_up
    create(acme)
    if state == "running":
        lease = timezone.now() + timedelta(hours=1)
        IdempotencyKey.objects.update(status="running", lease_until=lease)
    if state == "running job":
        assert claim_next()
    upstream.default, sent = data(WIDGET), len(upstream.requests)

    call_command("after_restore")
    call_command("after_restore")
    assert create(acme).code == "conflict"
    assert len(upstream.requests) == sent
    assert not Job.objects.filter(status__in=Job.UNFINISHED)

    settle_write(TESTER, IdempotencyKey.objects.unknown().get(), carried_out=False)
    assert create(acme).outcome == "ok"


def test_it_asks_for_migrations_first(db):
    MigrationRecorder.Migration.objects.filter(app="sessions").delete()
    with pytest.raises(CommandError, match="migrate"):
        call_command("after_restore")
