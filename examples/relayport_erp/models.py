from decimal import Decimal

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from relayport.sdk import TenantOwnedModel


def folded(text: str) -> str:
    """Normalise text for case-insensitive search. Under row security, `ILIKE` uses no index."""
    return " ".join(text.casefold().split())


class Customer(TenantOwnedModel):
    name = models.CharField(max_length=200)
    folded_name = models.TextField()
    city = models.CharField(max_length=100, blank=True)

    class Meta:
        verbose_name_plural = _("customers")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "folded_name"], name="erp_customer_name")
        ]

    def __str__(self) -> str:
        return self.name


class CustomerNote(TenantOwnedModel):
    customer = models.ForeignKey(Customer, models.CASCADE, related_name="notes")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = _("customer notes")

    def __str__(self) -> str:
        return self.text


class Product(TenantOwnedModel):
    sku = models.CharField(_("SKU"), max_length=64)
    name = models.CharField(_("name"), max_length=200)
    folded_name = models.TextField()
    price = models.DecimalField(_("price"), max_digits=14, decimal_places=2)
    currency = models.CharField(_("currency"), max_length=3)
    on_hand = models.PositiveIntegerField(_("on hand"), default=0)
    low_stock_threshold = models.PositiveIntegerField(_("low stock threshold"), default=20)

    class Meta:
        verbose_name = _("product")
        verbose_name_plural = _("products")
        constraints = [models.UniqueConstraint(fields=["tenant", "sku"], name="erp_product_sku")]

    def __str__(self) -> str:
        return self.sku


class OrderCounter(TenantOwnedModel):
    """The last order number given out, so that each tenant's numbers have no gaps."""

    last_number = models.PositiveIntegerField(default=1000)

    class Meta:
        verbose_name_plural = _("order counters")
        constraints = [models.UniqueConstraint(fields=["tenant"], name="erp_one_order_counter")]

    def __str__(self) -> str:
        return str(self.last_number)


class Order(TenantOwnedModel):
    order_no = models.CharField(_("order number"), max_length=32)
    status = models.CharField(_("status"), max_length=16, default="pending")
    customer = models.ForeignKey(Customer, models.CASCADE, related_name="orders")
    # As it was when the order was placed.
    customer_name = models.CharField(_("customer name"), max_length=200)
    total = models.DecimalField(_("total"), max_digits=20, decimal_places=2, default=Decimal(0))
    currency = models.CharField(_("currency"), max_length=3)
    channel = models.CharField(_("sales channel"), max_length=32)
    created_at = models.DateTimeField(_("placed at"), default=timezone.now)

    class Meta:
        verbose_name = _("order")
        verbose_name_plural = _("orders")
        constraints = [models.UniqueConstraint(fields=["tenant", "order_no"], name="erp_order_no")]
        indexes = [
            models.Index(fields=["tenant", "created_at", "id"], name="erp_order_newest"),
            models.Index(fields=["tenant", "status", "created_at", "id"], name="erp_order_status"),
        ]

    def __str__(self) -> str:
        return self.order_no


class OrderLine(TenantOwnedModel):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(
        Product, models.CASCADE, related_name="+", verbose_name=_("product")
    )
    quantity = models.PositiveIntegerField(_("quantity"))
    unit_price = models.DecimalField(_("unit price"), max_digits=14, decimal_places=2)

    class Meta:
        verbose_name = _("order line")
        verbose_name_plural = _("order lines")

    def __str__(self) -> str:
        return f"{self.quantity} x {self.product_id}"
