"""A backup never starts failing unannounced, and `doctor` tries what it vouches for."""

import subprocess

import pytest
from django.core import mail
from django.core.management import CommandError, call_command
from django.core.management.commands import migrate as django_migrate
from django.db import connection

from relayport.doctor import diagnosis
from tests.system.clusters import connected, scratch_cluster

# Each login, how it comes to read, and the role that it dumps as.
AFFECTED = {
    "direct": ("GRANT pg_read_all_data TO direct", None),
    "grouped": ("CREATE ROLE readers IN ROLE pg_read_all_data ROLE grouped", None),
    "granted": ("", None),
    "heir": ("CREATE ROLE exempt BYPASSRLS IN ROLE pg_read_all_data ROLE heir", None),
    "switcher": ("ALTER ROLE switcher NOINHERIT BYPASSRLS; GRANT readers TO switcher", "readers"),
    "bare": ("ALTER ROLE bare NOINHERIT; GRANT pg_read_all_data TO bare", "bare_dump"),
}
UNAFFECTED = {
    "bypassing": ("ALTER ROLE bypassing BYPASSRLS; GRANT pg_read_all_data TO bypassing", None),
    "deputy": ("GRANT shop TO deputy", None),
    "careful": ("ALTER ROLE careful NOINHERIT; GRANT exempt TO careful", "exempt"),
    "preset": ("GRANT exempt TO preset; ALTER ROLE preset SET role = exempt", None),
}
LOGINS = AFFECTED | UNAFFECTED


def migrate(*target):
    """With Django's own command, as in a host project."""
    call_command(django_migrate.Command(), *target, verbosity=0, skip_checks=True)


def can_dump(cluster, login):
    role = [f"--role={LOGINS[login][1]}"] if LOGINS[login][1] else []
    command = [cluster.programs / "pg_dump", "-t", "desk_ticket", *role, cluster.url("shop", login)]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="module")
def cluster(django_db_blocker):
    logins = ("shop", "stranger", "reports", *LOGINS)
    with scratch_cluster(*logins) as cluster, django_db_blocker.unblock():
        cluster.sql("ALTER ROLE shop CREATEROLE; GRANT pg_read_all_data TO reports")
        for statements, _role in LOGINS.values():
            cluster.sql(statements)
        yield cluster


@pytest.fixture(autouse=True)
def _reports_makes_no_dumps(settings):
    settings.RELAYPORT_LOGINS_THAT_NEVER_DUMP = ["reports"]


def test_a_test_database_is_left_alone_but_no_other_of_that_name(cluster, monkeypatch):
    cluster.sql("CREATE DATABASE test_shop OWNER shop")
    with connected(cluster.url("test_shop", "shop")):
        connection.settings_dict["TEST"] = {"NAME": None}
        with monkeypatch.context() as outside_tests:
            outside_tests.delattr(mail, "outbox")
            with pytest.raises(CommandError, match="direct"):
                migrate("desk")
        migrate("desk")
        assert "desk_ticket" in connection.introspection.table_names()


def test_migrate_names_the_logins_and_its_sql_mends_them(cluster):
    cluster.sql("CREATE DATABASE shop OWNER shop")
    for kind in ("TABLES", "SEQUENCES"):
        cluster.sql(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON {kind} TO granted", "shop", "shop")
    named = f"logins: {', '.join(sorted(AFFECTED))}\\.\n"
    with connected(cluster.url("shop", "shop")):
        with pytest.raises(CommandError, match=named):
            migrate()
        assert connection.introspection.table_names() == []

        migrate("desk", "0001")
        with pytest.raises(CommandError, match=named) as refusal:
            migrate("desk")
        assert cluster.sql("SELECT FROM pg_policy", "shop") == []
        cluster.sql(str(refusal.value).partition("administrator run:")[2])
        migrate("desk")
        assert [login for login in LOGINS if not can_dump(cluster, login)] == []
        assert list(diagnosis.dump_logins()) == []

        cluster.sql("ALTER ROLE direct NOBYPASSRLS")
        assert not can_dump(cluster, "direct")
        [found] = diagnosis.dump_logins()
        assert found.remedy.endswith("ALTER ROLE direct BYPASSRLS;") and not found.warning
        migrate("desk")  # It opens nothing, so it goes ahead.
