"""A fresh database applies an opening and a later rename in one run."""

import pytest
from django.apps import apps
from django.db.migrations import Migration, RenameField

from relayport.sdk import TenantOwned
from relayport_tenants.migrating.repair import prepare_access, restore_access
from tests.platform.sdk.table_tools import apply, sql


@pytest.mark.django_db
def test_the_policy_follows_an_owner_column_that_the_same_run_renames():
    opening = TenantOwned("Unopened", "company", holds="external_id")
    migration = Migration("0003", "desk")
    migration.operations = [opening, RenameField("Unopened", "company", "firm")]
    prepare_access("default", [(migration, False)], apps)
    apply(opening)
    sql("ALTER TABLE desk_unopened RENAME company_id TO firm_id")
    restore_access()
    [[condition]] = sql(
        "SELECT qual FROM pg_policies"
        " WHERE tablename = 'desk_unopened' AND policyname = 'relayport_own_rows'"
    )
    assert "firm_id" in condition
