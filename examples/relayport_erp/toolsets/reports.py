from datetime import date

from django.db.models import Count, Sum
from django.db.models.functions import TruncDate
from pydantic import BaseModel

from relayport.sdk import Call, Money, Toolset
from relayport_erp.models import Order, Product
from relayport_erp.periods import created_between

reports = Toolset("reports")


class Day(BaseModel):
    date: date
    orders: int
    total: Money


class SalesReport(BaseModel):
    date_from: date
    date_to: date
    orders: int
    total: Money
    items: list[Day]


@reports.job(
    "read",
    title={
        "en": "Sales report",
        "zh-CN": "销售报表",
        "zh-TW": "銷售報表",
        "id": "Laporan penjualan",
    },
)
def sales(call: Call, date_from: date, date_to: date) -> SalesReport:
    """Report the number and value of orders for each day of a period (both days included),
    leaving out cancelled orders."""
    # A tenant trades in one currency; XXX is ISO 4217 for "none".
    currency = Product.objects.values_list("currency", flat=True).first() or "XXX"
    rows = (
        Order.objects.filter(created_between(call, date_from, date_to))
        .exclude(status="cancelled")
        .values(day=TruncDate("created_at", tzinfo=call.tenant.zone))
        .annotate(count=Count("id"), amount=Sum("total"))
        .order_by("day")
    )
    days = [
        Day(
            date=row["day"],
            orders=row["count"],
            total=Money(amount=row["amount"], currency=currency),
        )
        for row in rows
    ]
    total = Money(amount=sum(day.total.amount for day in days), currency=currency)
    orders = sum(day.orders for day in days)
    return SalesReport(date_from=date_from, date_to=date_to, orders=orders, total=total, items=days)
