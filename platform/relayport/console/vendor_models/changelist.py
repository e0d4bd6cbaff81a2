"""Django's own list filters, offering only values that visible rows have."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.templatetags.admin_list import date_hierarchy
from django.contrib.admin.utils import get_fields_from_path
from django.utils.translation import gettext_lazy as _

from relayport.console.base.changelist import FilteredChangeList
from relayport.console.base.filters import Filters, TenantFilter


class VendorFilters(Filters):
    # The admin's `get_queryset` has applied it.
    tenant = TenantFilter(label=_("Tenant"), method=lambda rows, name, tenant: rows)


class RelatedFilter(admin.RelatedOnlyFieldListFilter):
    def has_output(self) -> bool:
        """Django would neither draw nor apply a filter that has one choice."""
        return True


class VendorChangeList(FilteredChangeList):
    def get_filters(self, request: Any) -> Any:
        self.list_filter = [self._narrow(each) for each in self.list_filter if each != "tenant"]
        found = super().get_filters(request)
        spec: Any
        for spec in found[0]:
            if isinstance(spec, admin.AllValuesFieldListFilter):
                rows = self.root_queryset.order_by(spec.field_path)
                spec.lookup_choices = rows.values_list(spec.field_path, flat=True).distinct()
            elif isinstance(spec, admin.RelatedFieldListFilter):
                rows = self.root_queryset.order_by()
                used = set(rows.values_list(spec.field_path, flat=True).distinct())
                spec.lookup_choices = [each for each in spec.lookup_choices if each[0] in used]
        return found

    def _narrow(self, given: Any) -> Any:
        if isinstance(given, str) and get_fields_from_path(self.model, given)[-1].is_relation:
            return given, RelatedFilter
        return given

    @property
    def menus(self) -> list[tuple[Any, list[Any]]]:
        return [(spec.title, list(spec.choices(self))) for spec in self.filter_specs]

    @property
    def dates(self) -> Any:
        return date_hierarchy(self)

    @property
    def kept_parameters(self) -> list[tuple[str, str]]:
        """What the search form must send again."""
        ours = {"q", *self.filterset.filters}
        given = self.filter_params.items()
        return [(name, value) for name, values in given if name not in ours for value in values]
