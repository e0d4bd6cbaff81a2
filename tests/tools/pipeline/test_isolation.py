import pytest
from django.db import connection

from relayport.sdk import tenant_scope
from relayport_erp.models import Order, Product

PRODUCTS = "relayport_erp_product"


def test_a_tool_with_no_tenant_filter_sees_only_its_tenant(connector, globex):
    assert Order.objects.count() == 480
    assert connector.call("probes.count_orders")["count"] == 240
    owners = connector.call("probes.query", {"sql": f"SELECT DISTINCT tenant_id FROM {PRODUCTS}"})
    assert owners["rows"] == [[connector.tenant.pk]]


def test_a_tool_with_no_tenant_filter_changes_only_its_tenant(connector, globex):
    assert connector.call("probes.change", {"sql": f"UPDATE {PRODUCTS} SET on_hand = 7"})["ok"]
    assert (connector.on_hand(), globex.on_hand()) == (7, 1000)


def test_a_tool_cannot_hand_a_row_to_another_tenant(acme, globex):
    give_away = f"UPDATE {PRODUCTS} SET tenant_id = {globex.tenant.pk} WHERE sku = 'HX-220'"
    assert acme.call("probes.change", {"sql": give_away}).code == "internal_error"
    assert acme.on_hand("HX-220") == 140


@pytest.mark.parametrize(
    "table",
    [
        "relayport_tenants_token",
        "relayport_tenants_tenant",
        "relayport_tools_idempotencykey",
        "relayport_audit_auditentry",
        "relayport_jobs_job",
        "auth_user",
    ],
)
def test_a_table_that_was_not_opened_is_out_of_reach(acme, table):
    answer = acme.call("probes.query", {"sql": f"SELECT count(*) FROM {table}"})
    assert (answer.code, table in answer.message) == ("internal_error", False)


def test_a_read_tool_that_writes_fails(connector):
    answer = connector.call("probes.query", {"sql": f"UPDATE {PRODUCTS} SET on_hand = 7"})
    assert (answer.code, connector.on_hand()) == ("internal_error", 1000)


@pytest.mark.django_db(transaction=True)
def test_nothing_of_a_call_stays_on_its_connection(acme):
    for arguments in ({}, {"fail": "conflict"}, {"fail": "internal_error"}):
        acme.call("probes.change", arguments)
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT current_user = session_user, current_setting('relayport.tenant_id'),"
                " current_setting('statement_timeout'), now() = statement_timestamp()"
            )
            assert cursor.fetchone() == (True, "", "0", True)


def test_scopes_do_not_nest_and_end_cleanly(acme, globex):
    with tenant_scope(acme.tenant):
        with pytest.raises(RuntimeError, match="nested"), tenant_scope(globex.tenant):
            pass
        assert Product.objects.filter(sku="TEST-1").count() == 1
    assert Product.objects.filter(sku="TEST-1").count() == 2
