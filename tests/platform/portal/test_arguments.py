from decimal import Decimal

import pytest
from django.utils import timezone, translation
from django.utils.html import strip_tags

from relayport.portal.arguments import readable

DAY = {"type": "string", "format": "date"}
TIME = {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("value", "schema", "shown"),
    [
        ({"amount": Decimal("1234567.5"), "currency": "CNY"}, {}, "CNY 1,234,567.50"),
        ({"amount": "-0.125", "currency": "KWD"}, {}, "KWD -0.125"),
        ({"amount": 1000, "currency": "JPY", "to": "x"}, {}, "AmountJPY 1,000CurrencyJPYTox"),
        ({"amount": "all", "currency": "USD"}, {}, "AmountallCurrencyUSD"),
        (Decimal("12345678901234567890.123456789012"), {}, "12345678901234567890.123456789012"),
        (Decimal("1E+3"), {}, "1000"),
        (Decimal("1E+999999"), {}, "1E+999999"),
        (0, {}, "0"),
        (False, {}, "No"),
        (None, {}, "no value"),
        ([], {}, "empty"),
        ("007", {}, "007"),
        ("2027-03-04", DAY, "March 4, 2027"),
        ("2027-03-04", {}, "2027-03-04"),
        ("2027-02-30", DAY, "2027-02-30"),
        ("2027-03-04T20:00:00Z", TIME, "March 5, 2027 04:00 UTC+8"),
        ("9999-12-31T23:59:59Z", TIME, "9999-12-31T23:59:59Z"),
        ("<b>x</b>", {}, "&lt;b&gt;x&lt;/b&gt;"),
        ("pay\u202e001", {}, "pay[U+202E]001"),
    ],
)
def test_a_value_is_readable_and_exact(value, schema, shown):
    with timezone.override("Asia/Shanghai"):
        html = readable({"it": value}, {"properties": {"it": schema}})
    assert strip_tags(html) == f"It{shown}"


def test_nested_fields_have_their_titles_and_none_is_left_out():
    line = {"title": "Line", "properties": {"qty": {"title": "Quantity"}}}
    lines = {"title": "Order lines", "items": {"$ref": "#/$defs/Line"}}
    schema = {"properties": {"lines": lines}, "$defs": {"Line": line}}
    html = readable({"lines": [{"qty": 1}, {"qty": 2, "<i>": 3}], "not_listed": 4}, schema)
    assert strip_tags(html) == "Order linesQuantity1Quantity2&lt;i&gt;3Not listed4"


def test_money_is_written_as_the_reader_writes_it():
    with translation.override("id"):
        html = readable({"total": {"amount": Decimal("1500000.25"), "currency": "IDR"}}, {})
    assert "IDR 1.500.000,25" in html
