"""A vendor's existing tables, keyed by the vendor's own customer id."""

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import ProgrammingError, connection
from django.db.migrations.state import ProjectState

from relayport.embedding.table_checks import check_tables
from relayport.sdk import Closed, Conflict, Shared, TenantOwned, ToolError, tenant_scope
from relayport_tenants.isolation.roles import Roles
from relayport_tenants.migrating.repair import restore_access
from relayport_tools.authoring.adapters import models as model_tools
from tests.platform.sdk.desk import OURS
from tests.platform.sdk.desk.models import Ticket, Unopened


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def migrate(operation):
    connection.check_constraints()  # Postgres alters no table with checks pending.
    state = ProjectState.from_apps(apps)
    with connection.schema_editor() as editor:
        operation.database_forwards("desk", editor, state, state)
    restore_access()


def test_a_tool_with_no_filter_sees_its_customers_rows(desk):
    assert (Ticket.objects.count(), desk.call("tickets.count")) == (2, {"count": 1})


@pytest.mark.parametrize("external_id", ["", "seven", "007", " 7", "7.0", "9" * 30])
def test_a_tenant_with_no_such_id_sees_nothing_and_gets_no_server_error(
    desk, relayport, external_id
):
    stranger = relayport.tenant("stranger", external_id=external_id)
    calls = [
        ("tickets.count", {}),
        ("tickets.count_by_hand", {}),
        ("tickets.announce", {}),
        ("tickets.search", {}),
        ("tickets.create", {"code": "x", "name": "x"}),
        ("api.search", {}),
        ("api.create", {"company": 7, "code": "x", "name": "x"}),
    ]
    for tool, arguments in calls:
        try:
            result = stranger.call(tool, arguments, actor="ann")
        except ToolError as error:
            assert error.status < 500, tool
        else:
            assert not result.get("count") and not result.get("items") and "ok" not in result


def test_the_key_still_works_once_the_tenant_is_linked(desk, relayport):
    late = relayport.tenant("late")
    with pytest.raises(Conflict, match="external id"):
        late.call("tickets.create", {"code": "x", "name": "x"}, key="k")
    late.tenant.external_id = "8"
    late.tenant.save()
    assert late.call("tickets.create", {"code": "x", "name": "x"}, key="k")["ok"]


def test_a_forgotten_table_leaves_advice_in_the_log_only(desk, caplog):
    with pytest.raises(ToolError) as raised:
        desk.call("api.close", {"id": OURS, "then": "stray"}, actor="sue")
    [error] = [record.exc_info[1] for record in caplog.records if record.exc_info]
    assert "desk_unopened" in str(error)
    assert "TenantOwned" in error.__notes__[0]
    assert "desk_unopened" not in raised.value.message


def test_the_system_check_names_a_forgotten_table(desk, monkeypatch):
    assert check_tables() == []
    monkeypatch.setattr(
        "relayport.embedding.table_checks.reached_models", model_tools.reached_models | {Unopened}
    )
    assert [(each.id, each.obj) for each in check_tables()] == [("relayport.W001", Unopened)]


def test_other_logins_see_what_they_saw(desk):
    sql("CREATE ROLE desk_reports; GRANT SELECT ON desk_ticket TO desk_reports")
    sql(
        f"GRANT {Roles.of(connection.cursor()).caller} TO desk_reports; SET LOCAL ROLE desk_reports"
    )
    assert sql("SELECT count(*) FROM desk_ticket") == [(2,)]


def test_a_projects_own_policy_stays_in_force(desk):
    Unopened.objects.bulk_create(Unopened(company_id=n, name=str(n)) for n in (7, 8))
    connection.check_constraints()
    sql("CREATE ROLE desk_reports; GRANT SELECT ON desk_unopened TO desk_reports")
    sql("ALTER TABLE desk_unopened ENABLE ROW LEVEL SECURITY")
    sql("CREATE POLICY theirs ON desk_unopened USING (name = '8')")
    migrate(TenantOwned("Unopened", "company", holds="external_id"))

    with tenant_scope(desk.tenant):
        assert Unopened.objects.get().name == "7"
    sql("SET LOCAL ROLE desk_reports")
    assert sql("SELECT name FROM desk_unopened") == [("8",)]


def test_a_shared_table_is_read_only_and_closes_again(desk):
    Unopened.objects.bulk_create(Unopened(company_id=n) for n in (7, 8))
    migrate(Shared("Unopened"))
    with tenant_scope(desk.tenant):
        assert Unopened.objects.count() == 2
    with pytest.raises(ProgrammingError, match="permission"), tenant_scope(desk.tenant):
        Unopened.objects.update(name="x")

    migrate(Closed(Shared("Unopened")))
    with pytest.raises(ProgrammingError, match="permission"), tenant_scope(desk.tenant):
        Unopened.objects.count()


def test_dropping_the_owner_column_shuts_tools_out(desk):
    migrate(TenantOwned("Unopened", "company", holds="external_id"))
    sql("ALTER TABLE desk_unopened DROP COLUMN company_id CASCADE")
    with pytest.raises(CommandError, match="desk_unopened"):
        restore_access()
    with pytest.raises(ProgrammingError, match="permission"), tenant_scope(desk.tenant):
        Unopened.objects.count()


@pytest.mark.parametrize(
    ("operation", "advice"),
    [
        (TenantOwned("Unopened", "company"), 'holds="external_id"'),
        (TenantOwned("Unopened", "name", holds="parent"), "earlier TenantOwned"),
        (TenantOwned("Ticket", "labels", holds="parent"), "own table"),
    ],
)
def test_a_wrong_operation_says_what_to_write(db, operation, advice):
    with pytest.raises(CommandError, match=advice):
        migrate(operation)
