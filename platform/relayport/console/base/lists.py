from collections.abc import Sequence
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import TenantField, limit_pickers
from relayport.console.base.views import Page

MAX_PAGE = 100_000


class ListPage(Page):
    """Filters, rows and links to the neighbouring pages. It never counts."""

    template_name = "console/list.html"
    filter_form: type[forms.Form] = forms.Form
    # Lookups, such as "name__icontains", that the search box tries.
    search_fields: Sequence[str] = ()
    search_hint: Any = _("Search")
    empty_message: Any = _("Nothing here yet.")
    per_page = 50

    def get_filter_form(self) -> forms.Form:
        form = self.filter_form(self.request.GET)
        added: dict[str, forms.Field] = {}
        if self.search_fields:
            box = forms.SearchInput({"placeholder": self.search_hint})
            added["q"] = forms.CharField(label=_("Search"), max_length=500, widget=box)
        if self.tenant_field not in (None, "pk") and not self.is_of_one_tenant:
            added["tenant"] = TenantField(label=_("Tenant"))
        added["page"] = forms.IntegerField(
            min_value=1, max_value=MAX_PAGE, widget=forms.HiddenInput
        )
        form.fields = added | form.fields
        for field in form.fields.values():
            field.required = False
        return limit_pickers(form, self.access)

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        """Gets the filters that were filled in. Each one's name is its lookup."""
        return rows.filter(**filters)

    def find(self, filters: dict[str, Any]) -> Any:
        """Every matching row, as a queryset or a list."""
        rows = self.get_queryset()
        if text := filters.pop("q", ""):
            matches = [(lookup, text) for lookup in self.search_fields]
            rows = rows.filter(Q(*matches, _connector=Q.OR))
        if tenant := filters.pop("tenant", None):
            rows = rows.filter(**{str(self.tenant_field): tenant.pk})
        return self.narrow(rows, filters)

    def get_rows(self, filters: dict[str, Any]) -> dict[str, Any]:
        """`rows`, and `next_url` and `previous_url` where there are such pages."""
        number = filters.pop("page", 1)
        start = (number - 1) * self.per_page
        found = list(self.find(filters)[start : start + self.per_page + 1])
        return {
            "rows": found[: self.per_page],
            "previous_url": number > 1 and self.url_with(page=number - 1),
            "next_url": len(found) > self.per_page and self.url_with(page=number + 1),
        }

    def url_with(self, **changes: object) -> str:
        query = self.request.GET.copy()
        for name, value in changes.items():
            query[name] = str(value)
        return f"?{query.urlencode()}"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = self.get_filter_form()
        page: dict[str, Any] = {"rows": []}
        if form.is_valid():
            given = form.cleaned_data.items()
            page = self.get_rows({name: v for name, v in given if v not in (None, "", [], False)})
        is_filtered = any(self.request.GET.get(name) for name in form.fields)
        return super().get_context_data(filters=form, is_filtered=is_filtered, **page | kwargs)
