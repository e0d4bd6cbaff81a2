"""Tools that run whatever a test hands them, and a way to apply one migration operation."""

from django.apps import apps
from django.db import connection
from django.db.migrations.state import ProjectState

from relayport.sdk import Call, Toolset
from relayport_tenants.migrating.repair import restore_access

probe = Toolset("probe")
pending = []


@probe.write
def run(call: Call) -> dict:
    return {"id": "1", "message": "Done.", "value": pending[-1]()}


def in_a_tool(caller, code):
    pending.append(code)
    return caller.call("probe.run", key=f"key-{len(pending)}")["value"]


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def apply(*operations):
    connection.check_constraints()  # Postgres alters no table with checks pending.
    state = ProjectState.from_apps(apps)
    with connection.schema_editor() as editor:
        for operation in operations:
            operation.database_forwards("desk", editor, state, state)


def migrate(*operations):
    apply(*operations)
    restore_access()


def tool_role():
    return sql("SELECT relayport_tool_role()")[0][0]


def lose_the_role(table):
    """As a restore into another cluster leaves the table."""
    sql(f"REVOKE ALL ON {table} FROM {tool_role()}; DROP POLICY relayport_own_rows ON {table}")
