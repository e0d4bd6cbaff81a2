import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from relayport.doctor.diagnosis import stored_secrets
from relayport_events.models import Endpoint
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.credentials import rekeying
from relayport_tenants.models import Tenant
from relayport_tenants.secrets import decrypt, encrypt


@pytest.fixture
def stored(db, monkeypatch):
    """Three endpoints, read two at a time, each with a secret and no headers."""
    monkeypatch.setattr(rekeying, "BATCH_SIZE", 2)
    tenant = Tenant.objects.create(slug="rekeyed", name="Sample")
    return [
        Endpoint.objects.create(tenant=tenant, secret_ciphertext=encrypt(f"secret {number}"))
        for number in range(3)
    ]


def test_after_a_rotation_the_old_key_can_go(stored, settings, capsys):
    call_command("keys", "new")
    settings.RELAYPORT_ENCRYPTION_KEYS = capsys.readouterr().out.strip().split("=", 1)[1].split(",")
    [finding] = stored_secrets()
    assert finding.warning and "keys rotate" in finding.remedy

    call_command("keys", "rotate")
    settings.RELAYPORT_ENCRYPTION_KEYS = settings.RELAYPORT_ENCRYPTION_KEYS[:1]
    secrets = Endpoint.objects.order_by("pk").values_list("secret_ciphertext", "headers_ciphertext")
    assert [(decrypt(secret), headers) for secret, headers in secrets] == [
        (f"secret {number}", "") for number in range(3)
    ]
    assert AuditEntry.objects.get(tool="keys.rotate").arguments["after"] == {"secrets": 3}
    assert not list(stored_secrets())


def test_a_secret_that_no_key_opens_is_named_and_kept(stored, settings):
    settings.RELAYPORT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
    with pytest.raises(CommandError, match=f"secret_ciphertext #{stored[0].pk}"):
        call_command("keys", "rotate")
    assert Endpoint.objects.get(pk=stored[0].pk).secret_ciphertext == stored[0].secret_ciphertext


def test_a_secret_that_changes_meanwhile_is_not_overwritten(stored):
    column = rekeying.SecretColumn(Endpoint, "secret_ciphertext")
    pk, value, _ciphertext = next(column.stored())
    Endpoint.objects.filter(pk=pk).update(secret_ciphertext=encrypt("newer"))
    assert not column.replace(pk, value, encrypt("secret 0"))
    assert decrypt(Endpoint.objects.get(pk=pk).secret_ciphertext) == "newer"
