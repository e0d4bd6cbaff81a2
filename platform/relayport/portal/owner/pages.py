"""What the owners' pages share."""

from functools import cached_property
from typing import Any, ClassVar

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import Filters
from relayport.portal.links import portal_url
from relayport.portal.pages import PortalFormPage, PortalPage
from relayport.portal.templatetags.portal import OWNERS_TABS

PAGE_SIZE = 50


class OwnerPage(PortalPage):
    needs = "owner"
    section = ""
    # Rows with a `tenant`. A page reaches them only through `rows` and `record`.
    queryset: ClassVar[QuerySet[Any]]

    @property
    def rows(self) -> QuerySet[Any]:
        return self.queryset.filter(tenant=self.tenant)

    @cached_property
    def record(self) -> Any:
        if found := self.rows.filter(pk=self.kwargs["pk"]).first():
            return found
        raise Http404(_("There is no such record."))

    def url_of(self, name: str, *arguments: object) -> str:
        return portal_url(name, self.slug, *arguments)

    def get_title(self) -> Any:
        return self.title or OWNERS_TABS[self.section]

    def get_back_url(self) -> str:
        return self.url_of(self.section)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        record = self.record if "pk" in self.kwargs else None
        return super().get_context_data(record=record, **kwargs)


class OwnerFormPage(OwnerPage, PortalFormPage):
    template_name = "portal/owner/form.html"

    def show_secret(self, label: Any, secret: str) -> HttpResponse:
        return self.show_once(self.get_title(), {label: secret})


class OwnerList(OwnerPage):
    filterset_class: type[Filters]
    offered_filters: tuple[str, ...] = ("q",)

    def get_filters(self) -> Any:
        filters = self.filterset_class(self.request.GET, self.rows)
        filters.filters = {name: filters.filters[name] for name in self.offered_filters}
        return filters

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        filters = self.get_filters()
        listed = self.get_page(filters) if filters.is_valid() else {}
        return super().get_context_data(filters=filters.form, **listed, **kwargs)

    def get_page(self, filters: Any) -> dict[str, Any]:
        page = Paginator(filters.qs, PAGE_SIZE).get_page(self.request.GET.get("page"))
        more = page.has_next() and self.with_query("page", page.next_page_number())
        return {"rows": page, "more_url": more}

    def with_query(self, name: str, value: object) -> str:
        query = self.request.GET.copy()
        query[name] = str(value)
        return f"?{query.urlencode()}"
