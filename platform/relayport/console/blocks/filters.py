from typing import Any

from django.db.models import CharField, F, Func, Q, QuerySet, Value
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import SearchFilter, TenantRowFilters
from relayport_tenants.members.records import ERASED_PREFIX


class ErasedId(Func):
    """`blocking.erased_id` in SQL, for rows of many tenants at once."""

    template = f"'{ERASED_PREFIX}' || encode(sha256(convert_to(%(expressions)s, 'UTF8')), 'hex')"
    arg_joiner = " || ':' || "
    output_field = CharField()


class BlockSearch(SearchFilter):
    """An erased person's block is found only by the whole id."""

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        if not text:
            return rows
        readable = Q(actor_id__icontains=text) & ~Q(actor_id__startswith=ERASED_PREFIX)
        whole = Q(actor_id=text) | Q(actor_id=ErasedId(F("tenant_id"), Value(text)))
        return rows.filter(readable | whole | Q(reason__icontains=text))


class BlockFilters(TenantRowFilters):
    q = BlockSearch(hint=_("Actor id or reason"))
