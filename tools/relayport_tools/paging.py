"""Cursor paging that neither skips nor repeats while rows are added."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import orjson
from django.core import signing
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from pydantic import Field

from relayport_tenants.errors import InvalidArguments
from relayport_tools.contract import MAX_PAGE_SIZE
from relayport_tools.results import Page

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
    The fields of `order_by` must never be null or change, and together must be unique.
    """
    purpose = f"{rows.model._meta.label} {' '.join(order_by)}"
    if cursor:
        rows = rows.filter(_after(order_by, read_cursor(cursor, purpose)))
    page = list(rows.order_by(*order_by)[: limit + 1])
    next_cursor = None
    if len(page) > limit:
        last = page[limit - 1]
        fields = [field.lstrip("-") for field in order_by]
        position = [last[f] if isinstance(last, dict) else getattr(last, f) for f in fields]
        next_cursor = sign_cursor(position, purpose)
    return Page(next_cursor=next_cursor, total=total, items=[item(row) for row in page[:limit]])


def _after(order_by: Sequence[str], position: Sequence[Any]) -> Q:
    field, beyond = order_by[0].lstrip("-"), "lt" if order_by[0].startswith("-") else "gt"
    past = Q(**{f"{field}__{beyond}": position[0]})
    if len(order_by) == 1:
        return past
    # The plain bound on the first field is what lets an index start in the right place.
    return Q(**{f"{field}__{beyond}e": position[0]}) & (past | _after(order_by[1:], position[1:]))
