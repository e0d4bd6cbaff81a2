"""An attempt at a job: finding its tool, and its key after an unforeseen failure."""

from unittest import mock

from relayport.testing.kit import Kit
from relayport_tools.catalogue import registry
from relayport_tools.models import IdempotencyKey


def test_an_external_write_that_has_run_is_held(acme, tmp_path):
    acme.call("probes.send_later", {"mark": str(tmp_path / "m")}, key="k")
    with mock.patch("relayport_tools.jobs.ending.store_pages", side_effect=RuntimeError):
        Kit().run_jobs()
    assert [key.key for key in IdempotencyKey.objects.unknown()] == ["k"]


def test_a_job_looks_its_tool_up_once(acme, tmp_path):
    acme.call("probes.send_later", {"mark": str(tmp_path / "m")}, key="k")
    with mock.patch.object(registry, "find", wraps=registry.find) as find:
        Kit().run_jobs()
    find.assert_called_once_with("probes.send_later")
