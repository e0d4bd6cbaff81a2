"""`AppendOnly`, and the advice that leads to it."""

import logging
from contextlib import suppress

import pytest
from django.core.management import CommandError
from django.db import Error
from django.db.models.signals import post_save

from relayport.console.offboarding.tables import tenant_tables
from relayport.embedding import table_checks
from relayport.sdk import AppendOnly, Closed, TenantOwned, ToolError
from relayport_tenants.migrating.repair import restore_access
from tests.fixtures.console import api_client
from tests.platform.sdk.desk.models import Ticket, Unopened
from tests.platform.sdk.table_tools import apply, in_a_tool, lose_the_role, migrate, pending, sql

log = Unopened.objects


def add():
    return log.create(company_id=7, name="added").pk


class TableHandler(logging.Handler):
    def emit(self, record):
        with suppress(Error):  # A handler must not raise.
            log.create(company_id=7, name=record.getMessage())


def write_to_the_log():
    TableHandler().handle(logging.makeLogRecord({"msg": "logged"}))


def test_tools_add_rows_and_learn_their_ids(probe):
    migrate(AppendOnly("Unopened"))

    def keep_history(instance, **signal):
        log.create(company_id=instance.company_id, name=instance.code)

    def work():
        write_to_the_log()
        Ticket.objects.get().save()
        several = log.bulk_create(Unopened(company_id=7, name="bulk") for _ in range(3))
        return [*(row.pk for row in several), add()]

    post_save.connect(keep_history, sender=Ticket)
    try:
        ids = in_a_tool(probe, work)
    finally:
        post_save.disconnect(keep_history, sender=Ticket)
    rows = list(log.order_by("pk"))
    assert [row.name for row in rows] == ["logged", "t-1", "bulk", "bulk", "bulk", "added"]
    assert ids == [row.pk for row in rows[2:]]


@pytest.mark.parametrize("rows", [0, 1])
def test_tools_neither_read_nor_change_nor_delete(probe, rows):
    migrate(AppendOnly("Unopened"))
    for _ in range(rows):
        add()
    for code in (
        log.count,
        log.filter(name="absent").exists,
        lambda: log.get(pk=add()).name,
        lambda: log.update(name="changed"),
        lambda: log.all().delete(),
    ):
        with pytest.raises(ToolError) as raised:
            in_a_tool(probe, code)
        assert "may only add rows to the table desk_unopened" in raised.value.__notes__[0]
    assert [row.name for row in log.all()] == ["added"] * rows


def test_a_serial_table_survives_a_rename_and_a_restore_and_closes(probe):
    sql("ALTER TABLE desk_unopened ALTER id DROP IDENTITY")
    sql("CREATE SEQUENCE log_ids OWNED BY desk_unopened.id")
    sql("ALTER TABLE desk_unopened ALTER id SET DEFAULT nextval('log_ids')")
    apply(AppendOnly("Unopened"))
    sql("ALTER TABLE desk_unopened RENAME TO renamed")
    restore_access()
    sql("ALTER TABLE renamed RENAME TO desk_unopened")
    restore_access()
    lose_the_role("desk_unopened")
    restore_access()
    assert in_a_tool(probe, add) == 1
    with pytest.raises(ToolError):
        in_a_tool(probe, log.count)

    migrate(Closed(AppendOnly("Unopened")))
    with pytest.raises(ToolError):
        in_a_tool(probe, add)


def test_it_is_no_tenants_table(probe, monkeypatch):
    migrate(AppendOnly("Unopened"))
    models = [table.model for table in tenant_tables(probe.tenant)]
    assert Ticket in models and Unopened not in models

    monkeypatch.setattr(table_checks, "reached_models", {Unopened})
    operations = [*table_checks._operations(), ("desk", AppendOnly("Unopened"))]
    monkeypatch.setattr(table_checks, "_operations", lambda: operations)
    assert [warning.obj for warning in table_checks.check_tables()] == [Unopened]

    migrate(Closed(TenantOwned("Comment")), Closed(TenantOwned("Ticket_labels")))
    migrate(Closed(TenantOwned("Ticket")), AppendOnly("Ticket"))
    with pytest.raises(CommandError, match="earlier TenantOwned"):
        migrate(TenantOwned("Comment", "ticket", holds="parent"))


@pytest.mark.parametrize(
    "code", [add, write_to_the_log, lambda: (write_to_the_log(), Ticket.objects.count())]
)
def test_the_log_and_the_kit_name_the_table_and_the_caller_is_not_told(probe, caplog, code):
    with pytest.raises(ToolError) as raised:
        in_a_tool(probe, code)
    [logged] = [record.exc_info[1] for record in caplog.records if record.exc_info]
    for [note] in (logged.__notes__, raised.value.__notes__):
        assert "desk_unopened" in note and 'AppendOnly("desk.Unopened")' in note
    assert "nopened" not in str(raised.value.as_body())


def test_another_failure_gets_no_advice_left_over(probe):
    def swallow_another_error():
        with suppress(Error):
            Ticket.objects.update(name=None)

    for code in (write_to_the_log, swallow_another_error):
        with pytest.raises(ToolError) as raised:
            in_a_tool(probe, code)
        assert (raised.value.advice is None) == (code is swallow_another_error)


def test_try_it_names_the_table(probe, as_admin):
    pending.append(log.count)
    body = {"tool": "probe.run", "confirm": True, "idempotency_key": "k"}
    advice = api_client("admin").post("tenants/acme/try/", body).json()["advice"]
    assert 'TenantOwned("desk.Unopened", "company", holds="parent")' in advice

    url = "/admin/tenants/acme/try/probe.run/"
    form = {field.name: field.value() or "" for field in as_admin.get(url).context["call"]}
    assert (
        "The table desk_unopened is not open" in as_admin.post(url, form | {"confirm": "on"}).text
    )
