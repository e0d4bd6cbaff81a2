"""Production and staging in one cluster, each with a login that needs an administrator."""

import subprocess

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import connections

from relayport.doctor import diagnosis
from relayport.local.data_dir import DataDir
from relayport.management.commands import up
from relayport.sdk import Tenant, tenant_scope
from relayport_tenants.isolation.role_grants import roles_are_ready
from tests.platform.sdk.desk.models import Company
from tests.system.clusters import connected, scratch_cluster


def migrate(cluster, name, login):
    """Does as `migrate` says; returns the statements that it asked for."""
    with connected(cluster.url(name, login)):
        with pytest.raises(CommandError, match="database administrator") as refusal:
            call_command("migrate", verbosity=0)
        statements = str(refusal.value).partition("\n")[2]
        cluster.sql(statements, name)
        call_command("migrate", verbosity=0)
        assert roles_are_ready()
    return statements


def seen_by_a_tool(cluster, name, login):
    with connected(cluster.url(name, login)), tenant_scope(Tenant.objects.get()):
        return [company.name for company in Company.objects.all()]


def opens(cluster, login, name):
    """Whether the login can read a table there, as itself or as any role that it may take on."""
    reachable = f"""
        SELECT FROM pg_roles, pg_class WHERE pg_has_role('{login}', pg_roles.oid, 'MEMBER')
        AND relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
        AND has_any_column_privilege(pg_roles.oid, pg_class.oid, 'SELECT, INSERT, UPDATE')
    """
    return bool(cluster.sql(f"SELECT EXISTS ({reachable})", name)[0][0])


def copy_by_template(cluster, name, login):
    cluster.sql(f"CREATE DATABASE {name} TEMPLATE shop OWNER {login}")
    # This hands over the original database as well, though not what is in it.
    cluster.sql(f"REASSIGN OWNED BY shop TO {login}; ALTER DATABASE shop OWNER TO shop", name)


def copy_by_dump(cluster, name, login):
    cluster.sql(f"CREATE DATABASE {name} OWNER {login}")
    dump = subprocess.check_output([cluster.programs / "pg_dump", "-Fc", cluster.url("shop")])
    restoring = [cluster.programs / "pg_restore", "--no-owner", "-d", cluster.url(name, login)]
    subprocess.run(restoring, input=dump, check=True)


@pytest.fixture(scope="module")
def cluster(django_db_blocker):
    with scratch_cluster("shop", "staging", "web") as cluster, django_db_blocker.unblock():
        cluster.sql("CREATE DATABASE shop OWNER shop")
        migrate(cluster, "shop", "shop")
        with connected(cluster.url("shop", "shop")):
            Tenant.objects.create(slug="acme", name="Acme (sample)", external_id="7")
            Company.objects.bulk_create([Company(7, name="Ours"), Company(8, name="Theirs")])
        yield cluster


@pytest.mark.parametrize("copy", [copy_by_template, copy_by_dump])
def test_a_copy_and_its_original_open_nothing_of_each_other(cluster, copy):
    name = copy.__name__
    copy(cluster, name, "staging")
    with connected(cluster.url(name, "staging")):
        assert not roles_are_ready()
    migrate(cluster, name, "staging")
    assert not opens(cluster, "staging", "shop") and not opens(cluster, "shop", name)
    assert seen_by_a_tool(cluster, name, "staging") == ["Ours"]
    assert seen_by_a_tool(cluster, "shop", "shop") == ["Ours"]


def test_a_renamed_database_works_and_its_old_name_passes_nothing_on(cluster):
    copy_by_template(cluster, "before", "staging")
    migrate(cluster, "before", "staging")
    cluster.sql('ALTER DATABASE before RENAME TO "After 界%"')
    renamed = "After%20%E7%95%8C%25"
    assert seen_by_a_tool(cluster, renamed, "staging") == ["Ours"]

    copy_by_template(cluster, "before", "shop")
    migrate(cluster, "before", "shop")
    assert not opens(cluster, "staging", "before") and not opens(cluster, "shop", renamed)
    migrate(cluster, renamed, "staging")
    assert seen_by_a_tool(cluster, renamed, "staging") == ["Ours"]


def test_what_a_vendor_or_an_administrator_granted_moves_too(cluster):
    copy_by_template(cluster, "granted", "staging")
    [[former]] = cluster.sql("SELECT relayport_tool_role()", "granted")
    by_vendor = f"""
        CREATE TABLE rates AS SELECT 1 AS rate, 2 AS margin;
        GRANT SELECT (rate) ON rates TO {former};
        ALTER TABLE rates ENABLE ROW LEVEL SECURITY;
        CREATE POLICY theirs ON rates TO {former} USING (current_user = '{former}');
        ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO {former};
        GRANT TEMPORARY ON DATABASE granted TO {former};
    """
    cluster.sql(by_vendor, "granted", "staging")
    cluster.sql(f"CREATE VIEW dba AS SELECT 3 AS n; GRANT SELECT ON dba TO {former}", "granted")

    assert f"REVOKE SELECT ON TABLE dba FROM {former};" in migrate(cluster, "granted", "staging")
    assert not opens(cluster, "shop", "granted")
    as_tool = "SELECT set_config('role', relayport_tool_role(), false);"
    assert cluster.sql(f"{as_tool} SELECT rate, n FROM rates, dba", "granted", "staging") == [
        (1, 3)
    ]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        cluster.sql(f"{as_tool} SELECT margin FROM rates", "granted", "staging")


def test_a_role_that_was_renamed_by_hand_leaves_no_table_without_its_policy(cluster):
    copy_by_template(cluster, "by_hand", "staging")
    migrate(cluster, "by_hand", "staging")
    [[role]] = cluster.sql("SELECT relayport_tool_role()", "by_hand")
    cluster.sql(f"ALTER ROLE {role} RENAME TO something_else")
    migrate(cluster, "by_hand", "staging")
    assert seen_by_a_tool(cluster, "by_hand", "staging") == ["Ours"]


def test_up_does_not_serve_a_copy_with_its_originals_role(cluster, tmp_path):
    copy_by_template(cluster, "served", "staging")
    (tmp_path / "migrated").touch()
    with connected(cluster.url("served", "staging")), pytest.raises(CommandError, match="GRANT"):
        up.Command().migrate(DataDir(tmp_path))


def test_the_doctor_prints_the_grant_for_a_web_servers_own_login(cluster):
    cluster.sql("GRANT ALL ON ALL TABLES IN SCHEMA public TO web", "shop")
    with connected(cluster.url("shop", "web")):
        [finding] = diagnosis.schema()
    cluster.sql(finding.remedy.partition(": ")[2])
    assert seen_by_a_tool(cluster, "shop", "web") == ["Ours"]


def test_the_doctor_mends_a_member_that_may_not_set_the_role(cluster):
    cluster.sql(f"CREATE ROLE member LOGIN PASSWORD '{cluster.server.password}'")
    cluster.sql("GRANT ALL ON ALL TABLES IN SCHEMA public TO member", "shop")
    [[tool]] = cluster.sql("SELECT relayport_tool_role()", "shop")
    with connected(cluster.url("shop", "member")):
        if connections["default"].get_database_version() >= (16,):
            cluster.sql(f"GRANT {tool.replace('tool', 'caller', 1)} TO member WITH SET FALSE")
        [finding] = diagnosis.schema()
        cluster.sql(finding.remedy.partition(": ")[2])
        assert list(diagnosis.schema()) == []
