"""`paginate` gives every row once in any order, ties and nulls included."""

import pytest
from django.db.models import Count, F, IntegerField
from django.db.models.functions import NullIf

from relayport.sdk import paginate
from relayport_erp.models import Order, Product


def walk(rows, limit, order_by):
    found, cursor = [], None
    while True:
        page = paginate(rows, cursor, limit, order_by=order_by)
        found += page.items
        assert len(found) < 1000
        if not (cursor := page.next_cursor):
            return found


def test_ties_and_nulls_lose_no_row(acme):
    ranked = Product.objects.annotate(rank=NullIf(F("id") % 3, 0, output_field=IntegerField()))
    skus = sorted(ranked.values_list("sku", flat=True))
    for order_by in (["currency"], ["rank"], ["-rank"], ["-rank", "price"], ["rank", "-id"]):
        found = walk(ranked, 17, order_by)
        assert sorted(row.sku for row in found) == skus, order_by
        ranks = list(ranked.order_by(*order_by).values_list("rank", flat=True))
        assert order_by == ["currency"] or [row.rank for row in found] == ranks
        shown = walk(ranked.values("sku"), 17, order_by)
        assert sorted(shown, key=lambda row: row["sku"]) == [{"sku": sku} for sku in skus]


def test_groups_that_tie_stay_groups(acme):
    groups = Order.objects.values("customer", "status").annotate(orders=Count("id"))
    found = walk(groups, 7, ["-orders"])
    assert sorted(map(str, found)) == sorted(map(str, groups))


@pytest.mark.parametrize("order_by", [["-id"], ["customer__name", "id"], ["-created_at", "-id"]])
def test_a_page_is_one_query(acme, django_assert_num_queries, order_by):
    for rows in (Order.objects.all(), Order.objects.only("status")):
        with django_assert_num_queries(1):
            assert paginate(rows, None, 20, order_by=order_by).next_cursor
