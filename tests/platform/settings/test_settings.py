import os

import pytest
from django.core.exceptions import ImproperlyConfigured

from relayport.cli import choose_settings
from relayport.local.data_dir import DataDir, new_secrets
from relayport.local.environment import environment_for_up
from relayport.settings.requirements import refuse_unfit_environment

ADDRESSES = {
    "DATABASE_URL": "postgres://relayport@127.0.0.1:1/relayport",
    "REDIS_URL": "redis://127.0.0.1:1/0",
    "RELAYPORT_PUBLIC_URL": "https://connect.example.com",
}


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """An empty environment, in an empty folder."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.chdir(tmp_path)
    return os.environ


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECRET_KEY", "too-short"),
        ("RELAYPORT_ENCRYPTION_KEYS", "not-a-key"),
        ("RELAYPORT_ENCRYPTION_KEYS", ","),
        ("RELAYPORT_AUDIT_KEY", "bm90LTMyLWJ5dGVz"),
        ("DATABASE_URL", "sqlite:///data.db"),
        ("DATABASE_URL", "postgres://user:pass/word@db/name"),
        ("REDIS_URL", "cache:6379"),
        ("RELAYPORT_PUBLIC_URL", "connect.example.com"),
        ("RELAYPORT_LOG_LEVEL", "loud"),
        ("TIME_ZONE", "Mars/Olympus"),
    ],
)
def test_an_unfit_setting_is_named(environment, name, value):
    environment.update(new_secrets() | ADDRESSES)
    refuse_unfit_environment()
    environment[name] = value
    with pytest.raises(ImproperlyConfigured, match=name):
        refuse_unfit_environment()


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("", "offline"),
        ("up --help", "offline"),
        ("selftest http://127.0.0.1/mcp --token t", "offline"),
        ("manifest diff old.json new.json", "offline"),
        ("audit verify log.jsonl --public-key key.pem", "offline"),
        ("source import api.yaml --name api --dry-run", "offline"),
        ("events listen", "offline"),
        ("source import api.yaml --name api", "production"),
        ("audit export --tenant acme", "production"),
        ("migrate", "production"),
    ],
)
def test_only_some_commands_need_settings(environment, tmp_path, command, module):
    assert choose_settings(command.split()) == f"relayport.settings.{module}"
    assert not list(tmp_path.iterdir())


def test_a_data_folder_that_up_never_used_is_named(environment, tmp_path):
    environment["RELAYPORT_DATA_DIR"] = str(tmp_path / "typo")
    with pytest.raises(ImproperlyConfigured, match="typo holds no deployment"):
        choose_settings(["migrate"])


def test_the_demo_adds_to_what_the_operator_set(environment):
    environment.update(RELAYPORT_TOOLSETS="shop.tools", RELAYPORT_OUTBOUND_ALLOW="10.0.0.0/24")
    plain, demo = environment_for_up([]), environment_for_up(["--demo"])
    assert plain["RELAYPORT_OUTBOUND_ALLOW"] == "10.0.0.0/24"
    assert demo["RELAYPORT_OUTBOUND_ALLOW"] == "10.0.0.0/24,127.0.0.0/8,::1"
    assert demo["RELAYPORT_TOOLSETS"] == "shop.tools,relayport_erp.toolsets"
    assert demo["SECRET_KEY"] == plain["SECRET_KEY"]


def test_lost_secrets_are_not_replaced_with_new_ones(tmp_path):
    (tmp_path / "postgres").mkdir()
    with pytest.raises(ImproperlyConfigured, match=r"secrets\.json is missing"):
        DataDir(tmp_path).create(new_secrets())
