"""Tenant scope neither ends early nor lingers."""

from concurrent.futures import ThreadPoolExecutor

from relayport.sdk import tenant_scope
from relayport_erp.models import Product
from relayport_tenants.isolation.context import temporarily_set
from relayport_tools.authoring.calls import Call, running_call


def test_a_validator_that_queries_spoils_neither_the_write_nor_its_replay(acme, settings):
    settings.RELAYPORT_PERMISSION_HOOK = "tests.toolsets.careless.allow"
    acme.tenant.external_id = "100%s"
    acme.tenant.save()
    Product.objects.create(tenant=acme.tenant, sku="SAMPLE", name="Sample", price=1)
    first, again = (acme.call("careless.rename", {"sku": "SAMPLE"}, key="k") for _ in range(2))
    assert first["renamed"] == 1
    assert again.result == first.result


def test_a_pool_that_a_tool_used_first_keeps_nothing_of_that_call(acme):
    with ThreadPoolExecutor(1) as pool:
        with tenant_scope(acme.tenant), temporarily_set(running_call, Call(acme.tenant)):
            pool.submit(int).result()
        assert pool.submit(running_call.get).result() is None
