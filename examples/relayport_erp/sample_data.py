"""Invented products, customers and orders. Every customer's name says that it is a sample."""

import random
from datetime import timedelta
from decimal import Decimal
from itertools import product as combinations

from django.utils import timezone

from relayport.sdk import Tenant, tenant_scope
from relayport_erp.models import Customer, Order, OrderCounter, OrderLine, Product, folded

ORDERS = 240
FIRST_ORDER_NUMBER = 1001
MATERIALS = [
    "Steel",
    "Brass",
    "Nylon",
    "Copper",
    "Zinc",
    "Carbon",
    "Ceramic",
    "Rubber",
    "Titanium",
    "Alloy",
]
PARTS = [
    "bolt",
    "washer",
    "bearing",
    "gasket",
    "bracket",
    "hinge",
    "valve",
    "spring",
    "flange",
    "pulley",
    "rivet",
    "coupling",
]
TRADES = ["Trading", "Machinery", "Logistics", "Hardware", "Marine", "Motors"]
CHANNELS = ["web", "marketplace", "phone", "store"]
MARKETS = {
    "Asia/Jakarta": ("IDR", 2000, ["Jakarta", "Surabaya", "Bandung", "Medan"]),
    "Asia/Shanghai": ("CNY", 1, ["上海", "深圳", "杭州", "成都"]),
}


def load(tenant: Tenant) -> None:
    """Fill a tenant that has no products yet. The same slug always gets the same data."""
    chance = random.Random(tenant.slug)
    currency, price_scale, cities = MARKETS.get(tenant.timezone, MARKETS["Asia/Shanghai"])
    with tenant_scope(tenant):
        if Product.objects.exists():
            return
        products = _products(tenant, chance, currency, price_scale)
        names = {
            f"{city} {trade} ({tenant.slug} sample)": city
            for city, trade in combinations(cities, TRADES)
        }
        customers = Customer.objects.bulk_create(
            Customer(name=name, folded_name=folded(name), city=city) for name, city in names.items()
        )
        _orders(chance, products, customers)


def _products(
    tenant: Tenant, chance: random.Random, currency: str, price_scale: int
) -> list[Product]:
    """Create the products, and return those that sample orders may use."""

    def product(sku: str, name: str, on_hand: int) -> Product:
        price = Decimal(chance.randrange(10, 2000)) / 2 * price_scale
        return Product(
            sku=sku,
            name=name,
            folded_name=folded(name),
            price=price,
            currency=currency,
            on_hand=on_hand,
        )

    prefix = tenant.slug[:3].upper()
    ordinary = [
        product(f"{prefix}-{number}", f"{material} {part}", chance.randrange(10, 500))
        for number, (material, part) in enumerate(combinations(MATERIALS, PARTS), start=101)
    ]
    if tenant.slug == "acme":
        ordinary.append(product("HX-220", "Hex key set", 140))
    Product.objects.bulk_create([*ordinary, product("TEST-1", "Test item", 1000)])
    return ordinary


def _orders(chance: random.Random, products: list[Product], customers: list[Customer]) -> None:
    now = timezone.now().replace(microsecond=0)
    orders, lines = [], []
    for position in range(ORDERS):
        customer = chance.choice(customers)
        order = Order(
            order_no=f"SO-{FIRST_ORDER_NUMBER + position}",
            status=chance.choices(["pending", "paid", "shipped", "cancelled"], [3, 3, 5, 1])[0],
            customer=customer,
            customer_name=customer.name,
            currency=products[0].currency,
            channel=chance.choice(CHANNELS),
            created_at=now - timedelta(hours=9 * (ORDERS - position), minutes=chance.randrange(60)),
        )
        for product in chance.sample(products, chance.randint(1, 4)):
            quantity = chance.randint(1, 12)
            lines.append(
                OrderLine(order=order, product=product, quantity=quantity, unit_price=product.price)
            )
            order.total += product.price * quantity
        orders.append(order)
    # The README and the contract's examples rely on these two.
    orders[0].status, orders[1].status = "pending", "shipped"
    Order.objects.bulk_create(orders)
    OrderLine.objects.bulk_create(lines)
    OrderCounter.objects.update_or_create(defaults={"last_number": FIRST_ORDER_NUMBER + ORDERS - 1})
