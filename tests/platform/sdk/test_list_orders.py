"""A viewset's list keeps its own order across pages, while rows are added before the cursor."""

from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import User
from django.db.models import Count, F, FloatField
from django.db.models.functions import Cast, Lower

from relayport_tools.authoring.adapters.list_paging import page_of
from tests.platform.sdk.desk.models import Ticket


@pytest.mark.parametrize(
    "order",
    [
        "due_at",
        "-due_at",
        F("due_at").asc(nulls_first=True),
        F("due_at").desc(nulls_last=True),
        "owner",
        "-owner__username",
        Lower("name"),
        Cast("fee", FloatField()) / 3,
        "label_count",
    ],
    ids=str,
)
def test_no_row_is_skipped_or_repeated(desk, order):
    owners = [None, *User.objects.all()]
    for n in range(9):
        due_at = datetime(2026, 1, 1 + n % 2, tzinfo=UTC) if n % 3 else None
        fields = {"name": "aB"[n % 2], "due_at": due_at, "owner": owners[n % 4], "fee": n % 4}
        Ticket.objects.create(company_id=7, code=f"n-{n}", **fields)
    rows = Ticket.objects.annotate(label_count=Count("labels")).order_by(order)
    expected = [row.pk for row in rows.order_by(order, "-pk")]

    seen, cursor = [], None
    for _page in range(20):
        page, cursor = page_of(rows, cursor, 2)
        seen += [row.pk for row in page]
        if not cursor:
            break
        # With the highest id, a copy sorts just before the row that it copies.
        twin = Ticket.objects.get(pk=seen[0])
        twin.pk, twin.code = 10**6 + len(seen), f"late-{len(seen)}"
        twin.save()
    assert seen == expected
