from typing import Any

from django.contrib.admin.views.main import PAGE_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

MAX_PAGE = 100_000


class FilteredChangeList(ChangeList):
    """Filters by the admin's filter set, and pages without ever counting the rows."""

    model_admin: Any
    # What the address may hold besides filters.
    other_parameters: tuple[str, ...] = ("next",)
    filterset: Any = None
    previous_url = next_url = ""

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        ours = {*self.model_admin.filterset_class.base_filters, *self.other_parameters}
        given = super().get_filters_params(params)
        return {name: value for name, value in given.items() if name not in ours}

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        rows = super().get_queryset(request, exclude_parameters)
        self.filterset = self.model_admin.filterset_class(request.GET, rows, request=request)
        return self.filterset.qs if self.filterset.is_valid() else rows.none()

    def get_results(self, request: HttpRequest) -> None:
        self.result_list = self.get_page(request)
        self.result_count = len(self.result_list)

    def get_page(self, request: HttpRequest) -> Any:
        """The rows to show. It also sets `previous_url` and `next_url`."""
        number = min(max(self.page_num, 1), MAX_PAGE)
        start, end = (number - 1) * self.list_per_page, number * self.list_per_page
        page = self.queryset[start:end]
        if number > 1:
            self.previous_url = self.get_query_string({PAGE_VAR: number - 1})
        if len(page) == self.list_per_page and self.queryset[end:].exists():
            self.next_url = self.get_query_string({PAGE_VAR: number + 1})
        return page

    @property
    def is_filtered(self) -> bool:
        return any(value for name, value in self.params.items() if name not in ("tenant", "o"))
