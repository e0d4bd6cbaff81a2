"""Each SQL function's file holds exactly what `migrate` leaves in the database."""

import runpy
import shutil
from pathlib import Path

from django.db import connection

from relayport.sdk import AppendOnly
from relayport_tenants.isolation.roles import Roles
from scripts.sql_migration import write_migration
from tests.platform.sdk.table_tools import apply

ROOT = Path(__file__).parents[2]
FILES = sorted(
    file
    for source in ("platform", "tenants", "tools", "events")
    for file in (ROOT / source).rglob("relayport_*.sql")
)
OURS = "SELECT oid FROM pg_proc WHERE starts_with(proname, 'relayport_')"


def definitions(cursor):
    cursor.execute(
        f"""
        SELECT oid::regprocedure::text, pg_get_functiondef(oid) FROM ({OURS}) ours
        UNION ALL SELECT tgname || ' on ' || tgrelid::regclass, pg_get_triggerdef(oid)
        FROM pg_trigger WHERE tgfoid IN ({OURS})
        """
    )
    return dict(cursor.fetchall())


def test_the_files_hold_what_migrations_have_installed(db):
    apply(AppendOnly("Unopened"))  # Its function is installed on first use.
    with connection.cursor() as cursor:
        migrated, role = definitions(cursor), Roles.of(cursor).tool
        cursor.execute(f"SELECT string_agg(oid::regprocedure::text, ', ') FROM ({OURS}) ours")
        cursor.execute(f"DROP FUNCTION {cursor.fetchone()[0]} CASCADE")
        for file in FILES:
            cursor.execute(file.read_text().replace("{role}", role))
        from_files = definitions(cursor)
    assert from_files == migrated, "After editing a file, run: python scripts/sql_migration.py FILE"


def test_a_written_migration_follows_the_last_one_and_holds_a_copy(tmp_path):
    shutil.copy(ROOT / "events/relayport_events/apps.py", tmp_path)
    for folder in ("sql", "migrations"):
        (tmp_path / folder).mkdir()
    (tmp_path / "migrations/0009_last.py").touch()
    file, text = tmp_path / "sql/relayport_sample.sql", "SELECT '{a}\\n%';\n"
    file.write_text(text)

    written = write_migration([file])

    migration = runpy.run_path(written)["Migration"]
    assert written.name == "0010_functions.py"
    assert migration.dependencies == [("relayport_events", "0009_last")]
    assert migration.operations[0].sql == [f"\n{text}"]
