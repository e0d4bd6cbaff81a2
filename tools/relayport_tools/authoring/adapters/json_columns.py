"""Long numbers in a model's JSON columns, which Postgres keeps but Django's field rounds."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import models
from django.db.models.functions import Cast

from relayport_tenants.base.encoding import LongFloat, decode, encode, with_long_floats


class JsonColumns:
    def __init__(self, model: type[models.Model], among: Collection[str] | None = None) -> None:
        self._rows = model._base_manager
        # A field with a class, an encoder or a decoder of its own has its own idea of numbers.
        self._names = [
            column.attname
            for column in model._meta.concrete_fields
            if type(column) is models.JSONField and not (column.encoder or column.decoder)
            if among is None or column.name in among
        ]

    def read_exactly(self, rows: Sequence[models.Model]) -> None:
        """Read again, as text, the columns in which Django may have rounded a number."""
        names = [n for n in self._names if any(_holds(getattr(row, n), float) for row in rows)]
        if not names:
            return
        by_key = {row.pk: row for row in rows}
        as_text = [Cast(name, models.TextField()) for name in names]
        for key, *texts in self._rows.filter(pk__in=by_key).values_list("pk", *as_text):
            for name, text in zip(names, texts, strict=True):
                setattr(by_key[key], name, text and with_long_floats(decode(text)))

    def write_exactly(self, row: models.Model) -> None:
        """After `save()`, which wrote each long number rounded."""
        exact = {
            name: Cast(models.Value(encode(value).decode()), models.JSONField())
            for name in self._names
            if _holds(value := getattr(row, name), LongFloat)
        }
        if exact:
            self._rows.filter(pk=row.pk).update(**exact)


def _holds(value: Any, kind: type) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds(item, kind) for item in items)
    return isinstance(value, kind)
