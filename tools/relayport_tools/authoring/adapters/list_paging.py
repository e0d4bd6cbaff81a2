"""The contract's cursors over whatever a viewset lists, in whatever order."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import FieldDoesNotExist, FieldError
from django.db import models
from django.db.models.constants import LOOKUP_SEP
from django.db.models.functions import Cast, Now, Random
from django.db.models.lookups import IsNull

from relayport_tenants.base.django_internals import yields_models
from relayport_tools.authoring.paging import paginate, read_cursor, sign_cursor

# Their values come back unchanged from a cursor.
_SEEKABLE = (
    models.BooleanField,
    models.CharField,
    models.DateField,
    models.DecimalField,
    models.FloatField,
    models.IntegerField,
    models.TimeField,
    models.UUIDField,
)
# With one of these, a row's place changes from one page to the next.
_UNSTEADY = (Now, Random, models.Window)


class _NoPosition(Exception):
    """A row's place in this order cannot be kept in a cursor."""


def page_of(rows: Any, cursor: str | None, limit: int) -> tuple[list[Any], str | None]:
    """The rows of one page, and the cursor of the next."""
    if order := _total_order(rows):
        try:
            annotated, names = _with_named_order(rows, order)
        except (_NoPosition, FieldDoesNotExist, FieldError):
            rows = rows.order_by(*order)
        else:
            page = paginate(annotated, cursor, limit, order_by=names)
            return page.items, page.next_cursor
    start = read_cursor(cursor, "offset") if cursor else 0
    found = list(rows[start : start + limit + 1])
    return found[:limit], sign_cursor(start + limit, "offset") if found[limit:] else None


def _total_order(rows: Any) -> list[Any]:
    """The view's own order with ties broken; empty if these rows cannot be ordered afresh."""
    if not isinstance(rows, models.QuerySet) or not yields_models(rows):
        return []
    query = rows.query
    if query.is_sliced or query.combinator or query.distinct_fields or query.extra_order_by:
        return []
    if not query.standard_ordering:
        return []
    order = list(query.order_by or (query.default_ordering and rows.model._meta.ordering) or ())
    return [*order, "-pk"]


def _with_named_order(rows: Any, order: list[Any]) -> tuple[Any, list[str]]:
    """The rows with each computed value of their order annotated, and the order as names."""
    names: list[str] = []
    for value, is_descending in (key for term in order for key in _sort_keys(rows, term)):
        resolved = value.resolve_expression(rows.query.chain())
        kind = resolved.output_field
        while kind.is_relation:
            kind = kind.target_field
        is_unsteady = any(isinstance(part, _UNSTEADY) for part in resolved.flatten())
        if is_unsteady or not isinstance(kind, _SEEKABLE):
            raise _NoPosition
        if isinstance(kind, models.FloatField):
            # A search rank is a `real`, which never equals the double that comes back for it.
            value = Cast(value, models.FloatField())
        if type(value) is models.F:
            name = value.name  # type: ignore[attr-defined]
        else:
            name = f"cursor_order_{len(names)}"
            rows = rows.annotate(**{name: value})
        names.append(f"-{name}" if is_descending else name)
    return rows, names


def _sort_keys(rows: Any, term: Any) -> Iterator[tuple[Any, bool]]:
    """What one term of an order compares, and whether each of those descends."""
    if isinstance(term, str):
        name, is_descending = term.removeprefix("-"), term.startswith("-")
        paths = [(name, False)] if name in rows.query.annotations else _paths(rows.model, name)
        yield from ((models.F(path), is_descending != is_reversed) for path, is_reversed in paths)
    elif isinstance(term, models.OrderBy):
        if term.nulls_first or term.nulls_last:
            yield IsNull(term.expression, True), bool(term.nulls_first)
        yield term.expression, term.descending
    else:
        yield term, False


def _paths(model: Any, name: str) -> Iterator[tuple[str, bool]]:
    """Django sorts by a relation in the order of the related model, if that has one."""
    for step in name.split(LOOKUP_SEP):
        if model is None:
            raise _NoPosition
        column = model._meta.pk if step == "pk" else model._meta.get_field(step)
        if column.many_to_many or column.one_to_many:
            raise _NoPosition  # A row then has several places.
        model = column.related_model
    ordering = model._meta.ordering if model and step == column.name else ()
    if not all(isinstance(term, str) for term in ordering):
        raise _NoPosition
    for term in ordering:
        for path, is_reversed in _paths(model, term.removeprefix("-")):
            yield f"{name}{LOOKUP_SEP}{path}", is_reversed != term.startswith("-")
    if not ordering:
        yield name, False
