"""Parameters that Django admin knows, sent with values that no page of ours would send."""

import re

import pytest

from relayport.console.links import admin_url
from relayport.console.site import site
from relayport_erp.models import Product
from relayport_tenants.models import Tenant
from tests.fixtures.calls import make_connector
from tests.fixtures.console import signed_in
from tests.platform.console.routes import sample_erp


@pytest.fixture
def product(db):
    return sample_erp.product(make_connector("acme", erp_data=False))


def test_every_column_of_every_list_can_be_sorted(product):
    client, columns = signed_in("admin"), ".".join(map(str, range(15)))
    for model in site.model_admins:
        assert client.get(admin_url(model), {"o": columns}, follow=True).status_code == 200, model


def test_an_empty_to_field_is_ignored(product):
    assert "Anvil" in signed_in("admin").get(admin_url(product), {"_to_field": ""}).text


def test_save_as_new_is_refused(product):
    data = sample_erp.PRODUCT | {"on_hand": 1, "_saveasnew": "1"}
    assert signed_in("admin").post(admin_url(product), data).status_code == 400
    assert Product.objects.get().name == "Anvil"


@pytest.mark.parametrize(
    ("model", "action"), [(Tenant, "IssueTokens"), (Product, "delete_selected")]
)
def test_a_ticked_row_that_is_no_id_is_refused(product, model, action):
    data = {"action": action, "_selected_action": [product.pk, "x"], "post": "yes"}
    assert signed_in("admin").post(admin_url(model), data).status_code == 400
    assert Product.objects.exists()


@pytest.mark.parametrize("query", ["unknown=1", "unknown=1&e=1", "price__gt=x"])
def test_a_bad_filter_is_refused_and_not_dropped(product, query):
    assert signed_in("admin").get(f"{admin_url(Product)}?{query}").status_code == 400


@pytest.mark.parametrize("role", ["admin", "auditor"])
def test_a_hidden_tenant_looks_like_one_that_does_not_exist(product, role):
    hidden = make_connector("globex", erp_data=False)
    sample_erp.product(hidden)
    client = signed_in(role, [product.tenant])

    def answer(model, slug):
        page = client.get(admin_url(model), {"tenant": slug}, follow=True)
        return page.status_code, re.sub(rf"{slug}|[a-zA-Z0-9]{{64}}", "", page.text)

    for model in site.model_admins:
        assert answer(model, "globex") == answer(model, "nobody-here"), model
