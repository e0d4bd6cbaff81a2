"""The sample ERP's orders and products in the console."""

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from relayport.admin import TenantModelAdmin, site
from relayport_erp.models import Order, OrderLine, Product, folded
from relayport_erp.stock import normal_sku


@admin.display(description=_("Tenant"))
def tenant(row: Any) -> str:
    return row.tenant.name


class ProductForm(forms.ModelForm):
    def clean_sku(self) -> str:
        return normal_sku(self.cleaned_data["sku"])


@admin.register(Product, site=site)
class ProductAdmin(TenantModelAdmin):
    form = ProductForm
    list_display = ["sku", "name", tenant, "price", "currency", "on_hand", "low_stock_threshold"]
    list_editable = ["low_stock_threshold"]
    list_filter = ["currency"]
    search_fields = ["sku", "name"]
    ordering = ["sku"]
    fields = [("sku", "name"), ("price", "currency"), "on_hand", "low_stock_threshold"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Once a product exists, its stock changes in `move_stock` alone."""
        return ["on_hand"] if obj else []

    def save_model(self, request: HttpRequest, obj: Product, form: Any, change: bool) -> None:
        obj.folded_name = folded(obj.name)
        super().save_model(request, obj, form, change)


class OrderLineInline(admin.TabularInline):
    """Staff correct prices. Products and quantities move stock, which is the tools' work."""

    model = OrderLine
    fields = ["product", "quantity", "unit_price"]
    readonly_fields = ["product", "quantity"]
    can_delete = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Order, site=site)
class OrderAdmin(TenantModelAdmin):
    list_display = ["order_no", tenant, "customer_name", "status", "total", "currency"]
    list_filter = ["status", "channel"]
    search_fields = ["order_no", "customer_name"]
    date_hierarchy = "created_at"
    fields = ["status", "total", "currency", "customer_name", "channel", "created_at"]
    readonly_fields = ["status", "total", "currency"]
    inlines = [OrderLineInline]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if any(formset.has_changed() for formset in formsets):
            order = form.instance
            amounts = (line.quantity * line.unit_price for line in order.lines.all())
            order.total = sum(amounts, Decimal(0))
            order.save(update_fields=["total"])
