from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.audit import views as audit
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.views import Page
from relayport.console.credentials import overview as tokens
from relayport.console.events import event_pages
from relayport.console.jobs import views as jobs
from relayport.console.snippets import ConnectionDetails
from relayport.console.tenants.changes import change_tenant
from relayport.console.tenants.filters import TenantFilters
from relayport.console.tools import grid
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.availability import enabled_tools

SUGGESTIONS = 20


@dataclass(frozen=True)
class Panel:
    """One card of a tenant's overview."""

    template: str
    context: Callable[[Access, Tenant], dict[str, Any]] = lambda access, tenant: {}
    needs: Can = Can.VIEW
    wide: bool = False


PANELS = [
    Panel("console/tenants/connect_panel.html"),
    Panel("console/tenants/details_panel.html"),
    Panel("console/credentials/panel.html", tokens.panel),
    Panel("console/tools/panel.html", grid.panel),
    Panel("console/audit/panel.html", audit.panel, wide=True),
    Panel("console/events/panel.html", event_pages.panel),
    Panel("console/jobs/panel.html", jobs.panel),
    Panel("console/try_it/self_test_panel.html", needs=Can.OPERATE),
]


class Overview(Page):
    title = _("Overview")
    template_name = "console/tenants/overview.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(
            connection=ConnectionDetails.of(self.request, self.tenant),
            has_no_tools=not enabled_tools(self.tenant),
        )
        shown = [panel for panel in PANELS if self.access.can(panel.needs)]
        return context | {"panels": [(panel, self.draw(panel, context)) for panel in shown]}

    def draw(self, panel: Panel, context: dict[str, Any]) -> str:
        own = panel.context(self.access, self.tenant)
        return render_to_string(panel.template, context | own, self.request)


class TenantChoices(Page):
    """What a tenant picker suggests."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        typed = {"q": request.GET.get("q", "")}
        search = TenantFilters(typed, self.access.tenants, request=request)
        found = search.qs if search.is_valid() else Tenant.objects.none()
        choices = found.order_by("slug").values("slug", "name")[:SUGGESTIONS]
        return JsonResponse({"results": list(choices)})


class Suspend(FormPage):
    needs = Can.EDIT_TENANTS
    title = _("Suspend or resume")
    template_name = "console/tenants/suspend.html"
    submit_label = _("Suspend")
    dangerous = True

    def save(self, form: forms.Form) -> HttpResponse:
        change_tenant(self.access, self.tenant, status=Tenant.Status.SUSPENDED)
        return self.done(_("Suspended."))


class Resume(ActionPage):
    needs = Can.EDIT_TENANTS

    def save(self, form: forms.Form) -> HttpResponse:
        change_tenant(self.access, self.tenant, status=Tenant.Status.ACTIVE)
        return self.done(_("Resumed: its tokens work again."))
