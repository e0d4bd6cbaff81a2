from relayport_erp.models import Customer, Order, OrderLine, Product
from tests.platform.console.routes import ADMINS, EVERYONE, model_page, page

PRODUCT = {"sku": "B-2", "name": "Bolt", "price": 2, "currency": "USD", "low_stock_threshold": 5}
ORDER = {
    "customer_name": "Another sample",
    "channel": "phone",
    "created_at": "2026-01-01T09:00",
    "lines-TOTAL_FORMS": 0,
    "lines-INITIAL_FORMS": 0,
}
LOOKUP = {"app_label": "relayport_erp", "model_name": "orderline", "field_name": "product"}


def product(acme):
    values = PRODUCT | {"sku": "A-1", "name": "Anvil"}
    return Product.objects.create(tenant=acme.tenant, **values)


def order(acme):
    tenant = acme.tenant
    buyer = Customer.objects.create(tenant=tenant, name="Sample", folded_name="sample")
    values = {"order_no": "SO-1", "customer_name": "Sample", "channel": "web", "currency": "USD"}
    made = Order.objects.create(tenant=tenant, customer=buyer, **values)
    OrderLine.objects.create(
        tenant=tenant, order=made, product=product(acme), quantity=3, unit_price=2
    )
    return made


def routes_of(model, make, data):
    acts = {"of_acme": True, "status": 302}

    def ticked(acme):
        return {"action": "delete_selected", "_selected_action": make(acme).pk, "post": "yes"}

    return [
        model_page("GET", model, "changelist", EVERYONE),
        model_page("POST", model, "changelist", ADMINS, data=ticked, status=302),
        model_page("GET", model, "change", EVERYONE, make, of_acme=True),
        model_page("POST", model, "change", ADMINS, make, data=data, **acts),
        model_page("GET", model, "delete", ADMINS, make, of_acme=True),
        model_page("POST", model, "delete", ADMINS, make, data={"post": "yes"}, **acts),
    ]


ROUTES = [
    *routes_of(Product, product, PRODUCT),
    *routes_of(Order, order, ORDER),
    model_page("GET", Product, "add", ADMINS, in_tenant=True),
    model_page(
        "POST", Product, "add", ADMINS, in_tenant=True, data=PRODUCT | {"on_hand": 1}, status=302
    ),
    model_page("GET", Order, "add", frozenset(), in_tenant=True),
    page("GET", "autocomplete", EVERYONE, data=LOOKUP),
]
