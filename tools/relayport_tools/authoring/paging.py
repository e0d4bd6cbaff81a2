"""Cursor paging that neither skips nor repeats while rows are added."""

from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from typing import Annotated, Any

import orjson
from django.core import signing
from django.db.models import F, Model, Q, QuerySet
from django.utils.translation import gettext as _
from pydantic import Field

from relayport_tenants.base.django_internals import yields_dicts
from relayport_tenants.base.errors import InvalidArguments
from relayport_tools.authoring.results import Page
from relayport_tools.contract import MAX_PAGE_SIZE

Cursor = Annotated[
    str | None,
    Field(description="The next_cursor of the previous page. Leave it out for the first page."),
]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE, description="The most rows to return.")]


def sign_cursor(position: Any, purpose: str) -> str:
    """Signed, so that a position read back from a caller can be trusted."""
    payload = signing.b64_encode(orjson.dumps(position, default=str)).decode()
    return signing.Signer(salt=f"relayport cursor {purpose}").sign(payload)


def read_cursor(cursor: str, purpose: str) -> Any:
    try:
        payload = signing.Signer(salt=f"relayport cursor {purpose}").unsign(cursor)
    except signing.BadSignature:
        raise InvalidArguments(
            _("cursor: this is not a next_cursor of this list. Leave it out to start again.")
        ) from None
    return orjson.loads(signing.b64_decode(payload.encode()))


class _Items(list[Any]):
    """The items that `paginate` made, with the position of each."""

    as_made: tuple[Any, ...]
    next_cursor: str | None
    positions: list[Any]
    purpose: str

    def cursor_after(self, count: int) -> str | None:
        last, following = self.positions[count - 1 : count + 1]
        return None if last == following else sign_cursor(last, self.purpose)


class CuttablePage(dict[str, Any]):
    """A page of results that can be shortened at any row without running its tool again."""

    # Given a number of rows, returns the cursor for the row after them. It returns None if the rows
    # on either side of the cut sort equally.
    cursor_after: Callable[[int], str | None]


def cuttable(result: dict[str, Any], page: object) -> dict[str, Any]:
    """Mark `result`, the serialised `page`, as cuttable if the tool left `paginate`'s page as it
    was.
    """
    if not isinstance(page, Page) or not isinstance(items := page.items, _Items):
        return result
    is_as_made = tuple(items) == items.as_made and len(result.get("items", ())) == len(items)
    if not is_as_made or result.get("next_cursor") != items.next_cursor:
        return result
    marked = CuttablePage(result)
    marked.cursor_after = items.cursor_after
    return marked


def paginate(
    rows: QuerySet[Any, Any],
    cursor: str | None,
    limit: int,
    item: Callable[[Any], Any] = lambda row: row,
    *,
    order_by: Sequence[str] = ("-id",),
    total: int | None = None,
) -> Page[Any]:
    """One page of `rows`, which are model instances or `values()` dicts.

    `item` turns a row into the tool's item type, or into a dict with that type's fields.
    The fields of `order_by` must never change.
    """
    purpose = _purpose(rows.model, order_by)
    order = list(order_by)
    if cursor:
        position = read_cursor(cursor, purpose)
        if len(position) > len(order):
            order += _tie_breakers(rows)
        rows = rows.filter(_after(rows.model, order, position))
    found, positions = _first(rows, order, limit + 1)
    # Rows that sort equally matter only where a page ends, and adding a tie-breaker can stop the
    # query from using its index.
    if len(found) > limit and positions[-2] == positions[-1] and len(order) == len(order_by):
        found, positions = _first(rows, order + _tie_breakers(rows), limit + 1)

    items = _Items(map(item, found[:limit]))
    items.as_made, items.positions, items.purpose = tuple(items), positions, purpose
    items.next_cursor = sign_cursor(positions[limit - 1], purpose) if len(found) > limit else None
    page: Page[Any] = Page(next_cursor=items.next_cursor, total=total, items=[])
    page.items = items  # Validation would copy it into a plain list.
    return page


def position_in(cursor: str, model: type[Model], order_by: Sequence[str]) -> list[Any]:
    """The values of the row after which a cursor from `paginate` goes on."""
    return list(read_cursor(cursor, _purpose(model, order_by)))


def _purpose(model: type[Model], order_by: Sequence[str]) -> str:
    return f"{model._meta.label} {' '.join(order_by)}"


def _first(
    rows: QuerySet[Any, Any], order: Sequence[str], count: int
) -> tuple[list[Any], list[tuple[Any, ...]]]:
    """The first rows in this order, and the position of each."""
    fields = [term.lstrip("-") for term in order]
    loaded = _loaded_fields(rows)
    names = [name if name in loaded else f"cursor_field_{n}" for n, name in enumerate(fields)]
    added = {name: F(field) for name, field in zip(names, fields, strict=True) if name != field}
    found = list((rows.annotate(**added) if added else rows).order_by(*order)[:count])
    getter = itemgetter if yields_dicts(rows) else attrgetter
    positions = list(zip(*(map(getter(name), found) for name in names), strict=True))
    if added and yields_dicts(rows):
        found = [{name: row[name] for name in row if name not in added} for row in found]
    return found, positions


def _loaded_fields(rows: QuerySet[Any, Any]) -> set[str]:
    """What can be read from each row with no further query."""
    query = rows.query
    selected = {*query.values_select, *query.annotation_select, *query.extra_select}
    if yields_dicts(rows):
        return selected
    columns = () if query.deferred_loading[0] else rows.model._meta.concrete_fields
    return {*selected, "pk", *(column.attname for column in columns)}


def _tie_breakers(rows: QuerySet[Any, Any]) -> list[str]:
    query = rows.query
    if yields_dicts(rows) and (query.group_by or query.distinct):
        # Such a row stands for many records, and only its values tell it from the others.
        return [*query.values_select, *query.annotation_select]
    return ["pk"]


def _after(model: type[Model], order: Sequence[str], position: Sequence[Any]) -> Q:
    """The rows that follow `position`. Postgres sorts null as the greatest value."""
    field, is_descending, value = order[0].lstrip("-"), order[0].startswith("-"), position[0]
    is_null = Q(**{f"{field}__isnull": True})
    if value is None:
        past = Q(**{f"{field}__isnull": False}) if is_descending else Q(pk__in=[])
        bound = Q() if is_descending else is_null
    else:
        beyond = "lt" if is_descending else "gt"
        past, bound = Q(**{f"{field}__{beyond}": value}), Q(**{f"{field}__{beyond}e": value})
        if not is_descending and _may_be_null(model, field):
            past, bound = past | is_null, bound | is_null
    if len(order) == 1:
        return past
    # The plain bound on the first field is what lets an index start in the right place.
    return bound & (past | _after(model, order[1:], position[1:]))


def _may_be_null(model: type[Model], name: str) -> bool:
    required = (column for column in model._meta.concrete_fields if not column.null)
    return name != "pk" and not any(name in (column.name, column.attname) for column in required)
