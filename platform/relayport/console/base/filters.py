"""What filter sets are built from. One set serves a list in admin and in the API."""

from collections.abc import Sequence
from typing import Any

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.access import staff_access
from relayport.console.base.fields import TenantField, limit_pickers
from relayport.console.base.moments import SpanEndField

MAX_SEARCH_LENGTH = 500


class SearchFilter(django_filters.CharFilter):
    """Name it `q`. A row matches if any lookup, such as `name__icontains`, does."""

    def __init__(self, lookups: Sequence[str] = (), hint: Any = "", **options: Any) -> None:
        self.lookups = lookups
        box = forms.SearchInput({"placeholder": hint})
        given = {"label": _("Search"), "max_length": MAX_SEARCH_LENGTH, "widget": box}
        super().__init__(**given | options)

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        matches = [(lookup, text) for lookup in self.lookups]
        return rows.filter(Q(*matches, _connector=Q.OR)) if text else rows


class ChoiceFilter(django_filters.ChoiceFilter):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"empty_label": _("Any")} | options)


class MomentFilter(django_filters.DateTimeFilter):
    field_class = SpanEndField


def since(field_name: str) -> MomentFilter:
    return MomentFilter(field_name, "gte", label=_("From"))


def until(field_name: str) -> MomentFilter:
    return MomentFilter(field_name, "lt", label=_("Until"), closes=True)


class TenantFilter(django_filters.CharFilter):
    field_class = TenantField

    def filter(self, rows: QuerySet[Any], tenant: Any) -> QuerySet[Any]:
        return rows.filter(**{self.field_name: tenant.pk}) if tenant else rows


class Filters(django_filters.FilterSet):
    @property
    def form(self) -> forms.Form:
        form: forms.Form = super().form
        # Only a tenant picker needs staff. Without a request it knows no tenant.
        return limit_pickers(form, staff_access(self.request)) if self.request else form


class TenantRowFilters(Filters):
    """For rows that belong to a tenant."""

    tenant = TenantFilter("tenant", label=_("Tenant"))
