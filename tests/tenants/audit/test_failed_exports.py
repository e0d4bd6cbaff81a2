"""An export is whole, or it fails and says why."""

import csv
import io
import stat

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command
from django.db import OperationalError

from relayport_tenants.audit import exports, inspection, keys, stored
from relayport_tenants.audit.models import AuditEntry, Chain
from relayport_tenants.audit.verification import Fault, verify_export
from tests.tenants.audit.logbook import exported, log_write, new_tenant, run, seal, verify

pytestmark = pytest.mark.django_db


@pytest.fixture
def acme():
    tenant = new_tenant()
    log_write(tenant, "apr_1")
    seal()
    return tenant


@pytest.fixture
def halted(acme, settings):
    """The key was changed, and the old one, which is returned, was not listed as retired."""
    old_key = keys.current_key()
    settings.RELAYPORT_AUDIT_KEY = Fernet.generate_key().decode()
    log_write(acme, "apr_2")
    return old_key


@pytest.fixture
def database_fails_midway(monkeypatch):
    def fail(*arguments):
        raise OperationalError("server closed the connection unexpectedly")

    for module in (stored, exports):
        monkeypatch.setattr(module, "as_records", fail)


@pytest.mark.parametrize("command", ["audit export --tenant acme", "tenants export acme"])
def test_a_command_refuses_a_halted_chain_and_spares_an_earlier_file(halted, tmp_path, command):
    (file := tmp_path / "export").write_text("earlier")
    with pytest.raises(CommandError, match=r"Sealing is halted.*trusted public keys"):
        call_command(*command.split(), "--output", str(file))
    assert file.read_text() == "earlier"
    assert not AuditEntry.objects.filter(tool__contains="export").exists()


def test_the_api_and_admin_refuse_a_halted_chain(halted, acme, api, as_admin):
    chain = Chain.objects.get(tenant=acme).pk
    for response in (
        api.get("tenants/acme/audit/export/"),
        api.get(f"seals/{chain}/export/"),
        api.post("tenants/acme/export/"),
    ):
        assert response.status_code == 409
        assert "Sealing is halted" in response.json()["error"]["message"]
    for url in (
        f"/admin/relayport_audit/chain/{chain}/export/",
        "/admin/tenants/acme/offboard/export/",
    ):
        assert "Sealing is halted" in as_admin.post(url, follow=True).text


def test_once_the_key_is_listed_the_export_holds_what_waited(halted, acme, settings):
    seal()
    settings.RELAYPORT_AUDIT_RETIRED_KEYS = [halted]
    records = exported(acme)
    assert verify(records).entries == 3
    assert [record["approval_id"] for record in records[1:3]] == ["apr_1", "apr_2"]


def received(response):
    body = io.BytesIO()
    with pytest.raises(OperationalError):
        body.writelines(response.streaming_content)
    return io.StringIO(body.getvalue().decode("utf-8-sig"))


def test_a_download_that_fails_midway_says_so_and_does_not_verify(acme, api, database_fails_midway):
    with pytest.raises(Fault, match="The export failed here: 'The database stopped answering"):
        verify_export(received(api.get("tenants/acme/audit/export/")), keys.trusted_keys())
    rows = list(csv.reader(received(api.get("tenants/acme/audit/export/", {"format": "csv"}))))
    assert rows[-1] == ["The export failed here: The database stopped answering. Start again."]


def test_a_command_that_fails_midway_leaves_no_file(acme, tmp_path, database_fails_midway):
    with pytest.raises(CommandError, match="closed the connection"):
        run("export", "--tenant", "acme", "--output", tmp_path / "log")
    assert list(tmp_path.iterdir()) == []


def test_only_its_owner_may_read_an_export_that_replaces_a_public_file(acme, tmp_path):
    (file := tmp_path / "log").touch()
    file.chmod(0o644)
    run("export", "--tenant", "acme", "--output", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_check_that_wakes_late_does_not_clear_a_newer_fault(acme):
    as_it_began = Chain.objects.get()
    inspection.record_fault(Chain.objects.get(), "Entry 1 was changed.")
    inspection.record_fault(as_it_began, "")
    assert Chain.objects.get().fault == "Entry 1 was changed."
