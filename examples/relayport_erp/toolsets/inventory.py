from typing import Annotated

from django.db.models import F
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from pydantic import BaseModel, ConfigDict, Field

from relayport.sdk import Call, Cursor, Limit, Page, Toolset, WriteResult, paginate
from relayport_erp.models import Product
from relayport_erp.stock import LOW_STOCK_EVENT, move_stock, no_such_sku, normal_sku
from relayport_erp.toolsets.arguments import Delta, Reason, Sku, Words
from relayport_erp.toolsets.products import matching

inventory = Toolset("inventory", events=[LOW_STOCK_EVENT])


class Stock(BaseModel):
    sku: str
    name: str
    on_hand: int
    low_stock_threshold: int


class StockResult(WriteResult):
    on_hand: int


class Adjustment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sku: Sku
    delta: Delta


class Level(BaseModel):
    sku: str
    on_hand: int


class BulkResult(WriteResult):
    items: list[Level]


@inventory.read(
    title={"en": "Search stock", "zh-CN": "搜索库存", "zh-TW": "搜尋庫存", "id": "Cari stok"}
)
def search(
    call: Call,
    query: Words = None,
    low_stock: bool = False,
    cursor: Cursor = None,
    limit: Limit = 20,
) -> Page[Stock]:
    """Search stock by SKU or product name; with low_stock, only what is below its threshold.
    Returns sku, name, on_hand and low_stock_threshold, by SKU, 20 per page."""
    found = matching(query).values(*Stock.model_fields)
    if low_stock:
        found = found.filter(on_hand__lt=F("low_stock_threshold"))
    return paginate(found, cursor, limit, order_by=["sku"])


@inventory.read(
    title={"en": "Get stock", "zh-CN": "查看库存", "zh-TW": "查看庫存", "id": "Lihat stok"}
)
def get(call: Call, sku: Sku) -> Stock:
    """Get the stock of one SKU. Returns sku, name, on_hand and low_stock_threshold."""
    product = Product.objects.filter(sku=normal_sku(sku)).first()
    if product is None:
        raise no_such_sku(sku)
    return Stock.model_validate(product, from_attributes=True)


@inventory.write(
    title={"en": "Adjust stock", "zh-CN": "调整库存", "zh-TW": "調整庫存", "id": "Sesuaikan stok"}
)
def adjust(call: Call, sku: Sku, delta: Delta, reason: Reason) -> StockResult:
    """Adjust on-hand stock for one SKU after a count. delta may be negative, but stock cannot go
    below zero. Requires a reason, which the audit log keeps. Returns the new on_hand."""
    [product] = move_stock(call, [(sku, delta)]).values()
    message = _("%(sku)s on hand %(on_hand)d") % {"sku": product.sku, "on_hand": product.on_hand}
    return StockResult(id=product.sku, message=message, on_hand=product.on_hand)


@inventory.job(
    "write",
    title={
        "en": "Adjust stock in bulk",
        "zh-CN": "批量调整库存",
        "zh-TW": "批次調整庫存",
        "id": "Sesuaikan stok massal",
    },
)
def bulk_adjust(
    call: Call,
    adjustments: Annotated[list[Adjustment], Field(min_length=1, max_length=20_000)],
    reason: Reason,
) -> BulkResult:
    """Adjust the stock of many SKUs after a stocktake: all of them or, if one fails, none."""
    products = move_stock(call, [(each.sku, each.delta) for each in adjustments])
    count = len(products)
    message = ngettext("%(count)d SKU adjusted", "%(count)d SKUs adjusted", count) % {
        "count": count
    }
    levels = [Level(sku=sku, on_hand=product.on_hand) for sku, product in products.items()]
    return BulkResult(id="", message=message, items=levels)
