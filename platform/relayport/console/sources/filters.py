from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.access import staff_access
from relayport.console.base.filters import ChoiceFilter, Filters, SearchFilter, TenantRowFilters
from relayport.console.sources.visibility import visible_sources
from relayport_tools.sources.models import Connection, Source, SourceTool

BLOCKED = "blocked"


class SourceFilters(Filters):
    q = SearchFilter(["name__icontains", "title__icontains"], _("Name or title"))
    kind = ChoiceFilter(label=_("Kind"), choices=Source.Kind.choices)


class _BySource(Filters):
    source = django_filters.CharFilter("source__name", label=_("Source"), widget=forms.Select)

    @property
    def form(self) -> forms.Form:
        form = super().form
        names = visible_sources(staff_access(self.request)).values_list("name", flat=True)
        form.fields["source"].widget.choices = lambda: [("", _("Any")), *((n, n) for n in names)]
        form.order_fields(["q"])
        return form


class SourceToolFilters(_BySource):
    q = SearchFilter(["name__icontains", "identity__icontains"], _("Tool or operation"))
    status = ChoiceFilter(label=_("Status"), choices=SourceTool.Status.choices)


class ConnectionFilters(_BySource, TenantRowFilters):
    q = SearchFilter(["source__name__icontains", "base_url__icontains"], _("Source or base URL"))
    status = ChoiceFilter(
        label=_("Status"),
        choices=[*Connection.Status.choices, (BLOCKED, _("Has blocked tools"))],
        method="with_status",
    )

    def with_status(self, rows: QuerySet[Any], name: str, status: str) -> QuerySet[Any]:
        return rows.exclude(blocked_tools=[]) if status == BLOCKED else rows.filter(status=status)
