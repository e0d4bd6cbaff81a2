"""The one place where stock changes."""

from collections import Counter
from collections.abc import Iterable

from django.utils.translation import gettext as _

from relayport.sdk import Call, Conflict, NotFound
from relayport_erp.models import Product

MAX_ON_HAND = 2_000_000_000
LOW_STOCK_EVENT = "inventory.low_stock"


def normal_sku(sku: str) -> str:
    return sku.strip().upper()


def no_such_sku(sku: str) -> NotFound:
    return NotFound(_("There is no SKU %(sku)s.") % {"sku": sku})


def move_stock(call: Call, movements: Iterable[tuple[str, int]]) -> dict[str, Product]:
    """Apply (SKU, delta) pairs, checking them against stock as it is now."""
    deltas: Counter[str] = Counter()
    for sku, delta in movements:
        deltas[normal_sku(sku)] += delta
    # Always locked in the same order, so that two calls cannot deadlock.
    locked = Product.objects.filter(sku__in=deltas).order_by("sku").select_for_update(no_key=True)
    products = {product.sku: product for product in locked}
    for done, (sku, delta) in enumerate(deltas.items()):
        if sku not in products:
            raise no_such_sku(sku)
        _move(call, products[sku], delta)
        call.progress(done + 1, len(deltas))
    return products


def _move(call: Call, product: Product, delta: int) -> None:
    before, after = product.on_hand, product.on_hand + delta
    facts = {"sku": product.sku, "on_hand": before, "wanted": -delta}
    if after < 0:
        raise Conflict(_("%(sku)s has only %(on_hand)d on hand, not %(wanted)d.") % facts)
    if after > MAX_ON_HAND:
        raise Conflict(_("%(sku)s cannot have that many on hand.") % facts)
    product.on_hand = after
    product.save(update_fields=["on_hand"])
    threshold = product.low_stock_threshold
    if after < threshold <= before:
        call.emit(LOW_STOCK_EVENT, {"sku": product.sku, "on_hand": after, "threshold": threshold})
