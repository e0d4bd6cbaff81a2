"""Keep the vendor's indexes in use for a model tool's search.

Under a row-security policy Postgres gives an index only those conditions that it knows to be
leakproof. LIKE, upper() and the operators of jsonb, arrays and numeric are not, so it would read
all of the tenant's rows instead. Such a search therefore has two steps. The first finds primary
keys past the policy, with our own filter on the tenant. The second reads those rows in tenant
scope as any tool does, so the policy and the model's manager still decide what is shown.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection, models
from django.db.models.constants import LOOKUP_SEP

from relayport_tenants.models import Tenant
from relayport_tenants.owner_reads import read_as_owner
from relayport_tools.authoring.adapters.ownership import TenantPath
from relayport_tools.authoring.paging import paginate, position_in
from relayport_tools.authoring.results import Page

ORDER = ["-pk"]
MAX_KEYS_AT_ONCE = 10_000
_TEXT_TYPES = {"varchar", "text"}
# The column types whose plain comparisons are leakproof.
_LEAKPROOF_TYPES = _TEXT_TYPES | {
    *("smallint", "integer", "bigint", "double precision", "boolean", "uuid", "inet"),
    *("date", "time", "timestamp with time zone", "interval"),
}
_LEAKPROOF_COMPARISONS = {"", "gt", "gte", "lt", "lte"}


class ILike(models.Lookup):
    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, column_parameters = self.process_lhs(compiler, connection)
        pattern, pattern_parameters = self.process_rhs(compiler, connection)
        return f"{column} ILIKE {pattern}", (*column_parameters, *pattern_parameters)


class IndexedSearch:
    def __init__(self, model: type[models.Model], path: TenantPath, names: Sequence[str]) -> None:
        """`names` are the fields in which words are looked for."""
        self._model, self._path, self._names = model, path, names

    def has_word(self, word: str) -> models.Q:
        pattern = models.Value(f"%{connection.ops.prep_for_like_query(word)}%")
        matches = (
            models.Q(ILike(models.F(name), pattern))
            if name in self._with_plain_trigram_index
            else models.Q((f"{name}__icontains", word))
            for name in self._names
        )
        return reduce(or_, matches)

    def is_leakproof(self, argument: str) -> bool:
        """Of a filter, such as "total__gte"."""
        name, _separator, comparison = argument.partition(LOOKUP_SEP)
        return comparison in _LEAKPROOF_COMPARISONS and self._type_of(name) in _LEAKPROOF_TYPES

    def page(
        self, rows: Any, tenant: Tenant, condition: models.Q, cursor: str | None, limit: int
    ) -> Page[Any]:
        """A page of those `rows` that meet the condition."""
        before = position_in(cursor, self._model, ORDER)[0] if cursor else None
        shown: list[Any] = []
        count = limit + 1
        while True:
            keys = self.keys(rows.db, tenant, condition, count, before)
            # The condition is checked again, since a row may have changed between the two steps.
            found = rows.filter(condition, pk__in=[*shown, *keys])
            page = paginate(found, cursor, limit, order_by=ORDER)
            if page.next_cursor or len(keys) < count:
                return page
            # The manager has hidden some, as it would deleted rows, so we look further.
            shown, before = [row.pk for row in page.items], keys[-1]
            count = min(count * 10, MAX_KEYS_AT_ONCE)

    def keys(
        self, using: str, tenant: Tenant, condition: models.Q, count: int, before: Any = None
    ) -> list[Any]:
        # Not the model's manager: what it adds to a query must not run past the policy.
        rows = self._path.own(models.QuerySet(self._model), tenant).filter(condition)
        if before is not None:
            rows = rows.filter(pk__lt=before)
        query = rows.order_by(*ORDER).values_list("pk")[:count].query
        try:
            sql, parameters = query.get_compiler(using).as_sql()
        except EmptyResultSet:
            return []
        return read_as_owner(using, sql, parameters)

    @cached_property
    def _with_plain_trigram_index(self) -> set[str]:
        """Django's `icontains` can use only an index on `Upper(name)`. These fields need ILIKE."""
        with connection.cursor() as cursor:
            indexes = connection.introspection.get_constraints(cursor, self._model._meta.db_table)
        kinds = ("gin", "gist")
        indexed = {
            c for each in indexes.values() if each.get("type") in kinds for c in each["columns"]
        }
        columns: list[Any] = [self._model._meta.get_field(name) for name in self._names]
        return {
            c.name for c in columns if c.column in indexed and self._type_of(c.name) in _TEXT_TYPES
        }

    def _type_of(self, name: str) -> str:
        column: Any = self._model._meta.get_field(name)
        while column.is_relation:
            column = column.target_field
        kind = column.db_type(connection) or ""
        return kind if kind.endswith("]") else kind.partition("(")[0]
