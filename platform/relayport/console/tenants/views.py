from typing import Any

from django import forms
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.audit import views as audit
from relayport.console.base.lists import ListPage
from relayport.console.base.views import Page
from relayport.console.credentials import tokens
from relayport.console.events import event_pages
from relayport.console.jobs import views as jobs
from relayport.console.snippets import ConnectionDetails
from relayport.console.tenants.editing import plan_field
from relayport.console.tools import grid
from relayport_tenants.models import Tenant, Token
from relayport_tools.catalogue.availability import enabled_tools
from relayport_tools.models import ToolSwitch

SUGGESTIONS = 20


def matching(text: str) -> Q:
    return Q(slug__icontains=text) | Q(name__icontains=text) | Q(external_id=text)


class TenantFilters(forms.Form):
    status = forms.ChoiceField(label=_("Status"), choices=[("", _("Any")), *Tenant.Status.choices])
    plan = plan_field(empty_label=_("Any"))


class TenantList(ListPage):
    title = _("Tenants")
    template_name = "console/tenants/list.html"
    queryset = Tenant.objects.select_related("subscription__plan").order_by("slug")
    tenant_field = "pk"
    filter_form = TenantFilters
    search_fields = ("slug__icontains", "name__icontains", "external_id")
    search_hint = _("Name, slug or external id")

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        if plan := filters.pop("plan", None):
            rows = rows.filter(subscription__plan=plan)
        return rows.filter(**filters)

    def get_rows(self, filters: dict[str, Any]) -> dict[str, Any]:
        page = super().get_rows(filters)
        tokens = Token.objects.filter(tenant=OuterRef("pk")).values("tenant")
        facts = Tenant.objects.filter(pk__in=[row.pk for row in page["rows"]]).annotate(
            last_call=tokens.annotate(at=Max("last_used_at")).values("at"),
            has_own_tools=Exists(ToolSwitch.objects.filter(tenant=OuterRef("pk"), enabled=True)),
        )
        by_tenant = {each["pk"]: each for each in facts.values("pk", "last_call", "has_own_tools")}
        for row in page["rows"]:
            row.facts = by_tenant.get(row.pk)
        return page


class TenantChoices(Page):
    """What a tenant picker suggests."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        found = self.access.tenants.filter(matching(request.GET.get("q", "").strip()))
        choices = found.order_by("slug").values("slug", "name")[:SUGGESTIONS]
        return JsonResponse({"results": list(choices)})


class Overview(Page):
    title = _("Overview")
    template_name = "console/tenants/overview.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(
            connection=ConnectionDetails.of(self.request, self.tenant),
            has_no_tools=not enabled_tools(self.tenant),
        )
        panels = [
            ("tenants/connect_panel", {}),
            ("tenants/details_panel", {}),
            ("credentials/panel", tokens.panel(self.access, self.tenant)),
            ("tools/panel", grid.panel(self.access, self.tenant)),
            ("audit/panel", audit.panel(self.access, self.tenant)),
            ("events/panel", event_pages.panel(self.access, self.tenant)),
            ("jobs/panel", jobs.panel(self.access, self.tenant)),
            ("try_it/self_test_panel", {} if self.access.can(Can.OPERATE) else None),
        ]
        context["panels"] = [
            (
                {"wide": name == "audit/panel"},
                render_to_string(f"console/{name}.html", context | own, self.request),
            )
            for name, own in panels
            if own is not None
        ]
        return context
