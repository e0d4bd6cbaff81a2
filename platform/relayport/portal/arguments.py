"""A request's arguments as a person reads them. Nothing is left out, rounded or cut short."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django.utils import timezone
from django.utils.formats import date_format, number_format
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _

from relayport.console.templatetags.console import in_my_language, zone_label

Schema = dict[str, Any]

AMOUNT = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
CURRENCY = re.compile(r"[A-Z]{3}")
DAY = re.compile(r"\d{4}-\d\d-\d\d")
# Some scripts and emoji need the two joiners.
HARMLESS = "\n\t\u200c\u200d"


def readable(arguments: dict[str, Any], schema: Schema) -> str:
    """Safe HTML."""
    return _fields(arguments, _shapes(schema, schema), schema)


def _value(value: Any, shapes: list[Schema], root: Schema) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if value is None:
        return format_html('<i class="subtle">{}</i>', _("no value"))
    if isinstance(value, str | list | dict) and not value:
        return format_html('<i class="subtle">{}</i>', _("empty"))
    if isinstance(value, dict):
        return (len(value) == 2 and _money(value)) or _fields(value, shapes, root)
    if isinstance(value, list):
        inner = _shapes(_first(shapes, "items"), root)
        items = ([_value(item, inner, root)] for item in value)
        return format_html("<ol>{}</ol>", format_html_join("", "<li>{}</li>", items))
    if isinstance(value, str):
        return _time(value, _first(shapes, "format")) or _text(value)
    return _text(_digits(value))


def _fields(values: dict[str, Any], shapes: list[Schema], root: Schema) -> str:
    properties = [each for shape in shapes if isinstance(each := shape.get("properties"), dict)]
    in_schema_order = [name for each in properties for name in each if name in values]
    rows = []
    for name in dict.fromkeys([*in_schema_order, *values]):
        own, value = _first(properties, name), values[name]
        # A title that is reached by reference names the type, not the field.
        title = own.get("title") if isinstance(own, dict) else None
        label = in_my_language(title) if title else name.replace("_", " ")
        shown = (name == "amount" and _money(values)) or _value(value, _shapes(own, root), root)
        rows.append((name, _text(label[:1].upper() + label[1:]), shown))
    pairs = format_html_join("", '<div><dt title="{}">{}</dt><dd>{}</dd></div>', rows)
    return format_html('<dl class="arguments">{}</dl>', pairs)


def _shapes(schema: Any, root: Schema) -> list[Schema]:
    """The schema, and those that it refers to or is made of."""
    shapes, seen, waiting = [], set(), [schema]
    while waiting:
        shape = waiting.pop(0)
        if not isinstance(shape, dict) or id(shape) in seen:
            continue
        seen.add(id(shape))
        shapes.append(shape)
        if isinstance(reference := shape.get("$ref"), str):
            waiting.append(root.get("$defs", {}).get(reference.rpartition("/")[2]))
        for word in ("allOf", "anyOf", "oneOf"):
            waiting.extend(shape.get(word, ()))
    return shapes


def _first(shapes: list[Schema], key: str) -> Any:
    return next((shape[key] for shape in shapes if key in shape), None)


def _digits(number: Any) -> str:
    """Without an exponent, unless that would take a page of zeros."""
    if isinstance(number, float | Decimal) and abs((exact := Decimal(str(number))).adjusted()) < 40:
        return f"{exact:f}"
    return str(number)


def _money(values: dict[str, Any]) -> str:
    amount, currency = _digits(values.get("amount")), str(values.get("currency"))
    if not (AMOUNT.fullmatch(amount) and CURRENCY.fullmatch(currency)):
        return ""
    if len(amount.partition(".")[2]) == 1:
        amount += "0"
    grouped = number_format(Decimal(amount), use_l10n=True, force_grouping=True)
    return format_html("<strong>{} {}</strong>", currency, grouped)


def _time(text: str, kind: Any) -> str:
    shown = ""
    with suppress(ValueError, OverflowError):
        if kind == "date" and DAY.fullmatch(text):
            shown = date_format(date.fromisoformat(text))
        elif kind == "date-time" and (moment := datetime.fromisoformat(text)).tzinfo:
            local = timezone.localtime(moment)
            clock = local.time().isoformat(
                "auto" if local.second or local.microsecond else "minutes"
            )
            shown = f"{date_format(local.date())} {clock} {zone_label(local)}"
    return shown and format_html('<time datetime="{0}" title="{0}">{1}</time>', text, shown)


def _text(text: str) -> str:
    """Characters that would hide or reorder what is approved are spelled out."""
    shown = (
        f"[U+{ord(each):04X}]"
        if unicodedata.category(each) in ("Cc", "Cf", "Cs") and each not in HARMLESS
        else each
        for each in text.replace("\r\n", "\n")
    )
    return format_html("<bdi>{}</bdi>", "".join(shown))
