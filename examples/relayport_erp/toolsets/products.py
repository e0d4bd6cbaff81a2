from django.db.models import Q, QuerySet
from pydantic import BaseModel

from relayport.sdk import Call, Cursor, Limit, Money, Page, Toolset, paginate
from relayport_erp.models import Product, folded
from relayport_erp.stock import normal_sku
from relayport_erp.toolsets.arguments import Words

products = Toolset("products")


class ProductSummary(BaseModel):
    sku: str
    name: str
    price: Money


def matching(query: str | None) -> QuerySet[Product]:
    if not query:
        return Product.objects.all()
    return Product.objects.filter(
        Q(sku__startswith=normal_sku(query)) | Q(folded_name__contains=folded(query))
    )


def _summary(product: Product) -> ProductSummary:
    price = Money(amount=product.price, currency=product.currency)
    return ProductSummary(sku=product.sku, name=product.name, price=price)


@products.read(
    title={"en": "Search products", "zh-CN": "搜索产品", "zh-TW": "搜尋產品", "id": "Cari produk"}
)
def search(
    call: Call, query: Words = None, cursor: Cursor = None, limit: Limit = 20
) -> Page[ProductSummary]:
    """Search products by SKU or name. Returns sku, name and price, by SKU, 20 per page."""
    return paginate(matching(query), cursor, limit, _summary, order_by=["sku"])
