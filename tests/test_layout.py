import pytest
from django.core.management import call_command

from tests.fixtures.deployment import CHECKOUT


@pytest.mark.parametrize("root", ["platform", "tenants", "tools", "events", "examples"])
def test_a_source_root_is_not_a_package(root):
    """As packages they would hide the standard library's `platform` and a host's own apps."""
    assert (CHECKOUT / root).is_dir()
    assert not (CHECKOUT / root / "__init__.py").exists()


def test_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes detected" in capsys.readouterr().out
