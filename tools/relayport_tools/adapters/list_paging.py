"""The contract's cursors over whatever a viewset lists, in whatever order."""

from typing import Any

from django.db import models
from django.db.models.query import ModelIterable

from relayport_tools.paging import paginate, read_cursor, sign_cursor

# Their values come back unchanged from a cursor.
_SEEKABLE = (
    models.BooleanField,
    models.CharField,
    models.DateField,
    models.DecimalField,
    models.IntegerField,
    models.UUIDField,
)


def page_of(rows: Any, cursor: str | None, limit: int) -> tuple[list[Any], str | None]:
    """The rows of one page, and the cursor of the next."""
    if order := _total_order(rows):
        if all(_is_seekable(rows.model, term) for term in order):
            page = paginate(rows, cursor, limit, order_by=order)
            return page.items, page.next_cursor
        rows = rows.order_by(*order)
    start = read_cursor(cursor, "offset") if cursor else 0
    found = list(rows[start : start + limit + 1])
    return found[:limit], sign_cursor(start + limit, "offset") if found[limit:] else None


def _total_order(rows: Any) -> list[Any]:
    """The view's own order with ties broken; empty if these rows cannot be ordered afresh."""
    if not isinstance(rows, models.QuerySet) or rows._iterable_class is not ModelIterable:
        return []
    query = rows.query
    if query.is_sliced or query.combinator or query.distinct_fields or query.extra_order_by:
        return []
    if not query.standard_ordering:
        return []
    order = list(query.order_by or (query.default_ordering and rows.model._meta.ordering) or ())
    return [*order, "-pk"]


def _is_seekable(model: type[models.Model], term: Any) -> bool:
    columns = {column.name: column for column in model._meta.fields} | {"pk": model._meta.pk}
    column = columns.get(term.removeprefix("-")) if isinstance(term, str) else None
    return isinstance(column, _SEEKABLE) and not column.null
