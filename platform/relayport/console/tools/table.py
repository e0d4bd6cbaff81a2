from typing import Any

from django import forms

from relayport.console.base.changelist import MAX_PAGE
from relayport.console.base.views import Page


class TablePage(Page):
    """Filters and pages for tools, which are not rows of a model."""

    filter_form: type[forms.Form] = forms.Form
    per_page = 50

    def find(self, filters: dict[str, Any]) -> Any:
        """Every row that matches the filters that were filled in."""
        raise NotImplementedError

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        form = self.filter_form(self.request.GET)
        for field in form.fields.values():
            field.required = False
        paging = forms.Form(self.request.GET)
        paging.fields["page"] = forms.IntegerField(min_value=1, max_value=MAX_PAGE)
        number = paging.cleaned_data["page"] if paging.is_valid() else 1
        start, found = (number - 1) * self.per_page, []
        if form.is_valid():
            filters = {name: value for name, value in form.cleaned_data.items() if value}
            found = list(self.find(filters)[start : start + self.per_page + 1])
        return super().get_context_data(
            filters=form,
            is_filtered=form.has_changed(),
            rows=found[: self.per_page],
            previous_url=number > 1 and self.page_url(number - 1),
            next_url=len(found) > self.per_page and self.page_url(number + 1),
            **kwargs,
        )

    def page_url(self, number: int) -> str:
        query = self.request.GET.copy()
        query["page"] = str(number)
        return f"?{query.urlencode()}"
