"""`Shared` opens the columns that it names, and by default all but passwords."""

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db.models import Count

from relayport.sdk import Closed, Shared, ToolError
from relayport_tenants.migrating.repair import restore_access
from relayport_tenants.scope import as_owner
from tests.platform.sdk.desk.models import Ticket
from tests.platform.sdk.table_tools import apply, in_a_tool, lose_the_role, migrate, sql, tool_role

ALL_BUT_PASSWORD = {field.column for field in User._meta.concrete_fields} - {"password"}


def readable(table="auth_user"):
    rows = sql(
        f"SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0"
        " AND has_column_privilege(relayport_tool_role(), attrelid, attnum, 'SELECT')"
    )
    return {name for [name] in rows}


@pytest.mark.parametrize("fields", [None, ["username"]])
def test_the_usual_ways_to_a_shared_row_work(probe, fields):
    migrate(Shared("auth.User", fields=fields))
    anns = User.objects.filter(username="ann@7")
    for find in (
        lambda: Ticket.objects.get().owner,
        lambda: Ticket.objects.select_related("owner").get().owner,
        lambda: Ticket.objects.select_related("owner").only("name", "owner").get().owner,
        lambda: Ticket.objects.prefetch_related("owner").get().owner,
        lambda: anns.defer("email").distinct().get(),
        lambda: anns.annotate(tickets=Count("ticket")).get(),
        lambda: next(anns.iterator()),
    ):
        assert in_a_tool(probe, lambda find=find: find().username) == "ann@7"


def test_code_outside_tenant_scope_loads_every_column(probe):
    migrate(Shared("auth.User", fields=["username"]))

    def deferred():
        with as_owner():
            return sorted(User.objects.first().get_deferred_fields())

    assert in_a_tool(probe, deferred) == deferred() == []


@pytest.mark.parametrize(
    "read",
    [
        lambda: Ticket.objects.get().owner.password,
        lambda: list(User.objects.values_list("password")),
        lambda: User.objects.filter(password="x").exists(),
    ],
)
def test_a_password_is_closed_by_default(probe, read):
    migrate(Shared("auth.User"))
    with pytest.raises(ToolError) as raised:
        in_a_tool(probe, read)
    assert "may not read password of the table auth_user" in raised.value.__notes__[0]


def test_the_advice_opens_the_column(probe):
    migrate(Shared("auth.User", fields=["username"]))
    with pytest.raises(ToolError) as raised:
        in_a_tool(probe, lambda: Ticket.objects.get().owner.is_active)
    migrate(
        *eval(
            raised.value.__notes__[0].partition("migration: ")[2],
            {"Closed": Closed, "Shared": Shared},
        )
    )
    assert in_a_tool(probe, lambda: Ticket.objects.get().owner.is_active) is True
    assert readable() == {"id", "username", "is_active"}


def test_migrate_closes_a_password_that_the_first_release_opened(db):
    migrate(Shared("auth.User"))
    sql(f"REVOKE ALL ON auth_user FROM {tool_role()}; GRANT SELECT ON auth_user TO {tool_role()}")
    restore_access()
    assert readable() == ALL_BUT_PASSWORD


def test_later_columns_open_unless_they_hold_a_password(db):
    migrate(Shared("Unopened"))
    sql("ALTER TABLE desk_unopened ADD smtp_passwd text, ADD password_set_at date, ADD note text")
    restore_access()
    assert readable("desk_unopened") == {"id", "name", "company_id", "password_set_at", "note"}


def test_named_columns_survive_a_rename_and_a_restore(db):
    apply(Shared("auth.User", fields=["email", "password", "last_name"]))
    sql("ALTER TABLE auth_user RENAME email TO mail")
    sql("ALTER TABLE auth_user ADD later text, DROP last_name, ALTER mail TYPE text")
    restore_access()
    lose_the_role("auth_user")
    assert readable() == set()
    restore_access()
    assert readable() == {"id", "mail", "password"}

    migrate(Closed(Shared("auth.User")))
    assert readable() == set()
    assert sql("SELECT relrowsecurity FROM pg_class WHERE relname = 'auth_user'") == [(False,)]


@pytest.mark.parametrize("fields", ["email", ["mail"], ["groups"]])
def test_wrong_fields_are_refused_with_the_right_ones(db, fields):
    with pytest.raises(CommandError, match="own table: id, password, last_login"):
        migrate(Shared("auth.User", fields=fields))


def test_opening_a_table_twice_says_to_close_it(db):
    with pytest.raises(CommandError, match="Closed"):
        migrate(Shared("auth.User"), Shared("auth.User", fields=["email"]))
