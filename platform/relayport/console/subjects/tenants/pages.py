from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from relayport.console.navigation import menu
from relayport.console.pages import ListPage, Page
from relayport.console.subject import offered
from relayport_tenants.models import Tenant

SUGGESTIONS = 20


class TenantFilters(forms.Form):
    status = forms.ChoiceField(label=_("Status"), choices=[("", _("Any")), *Tenant.Status.choices])


class TenantList(ListPage):
    title = _("Tenants")
    template_name = "console/tenants/list.html"
    queryset = Tenant.objects.order_by("slug")
    tenant_field = "pk"
    filter_form = TenantFilters
    search_fields = ("slug__icontains", "name__icontains", "external_id")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            list_actions=menu("tenant_list_actions", self.request, self.access)
        )


class TenantChoices(Page):
    """What a tenant picker suggests."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        text = request.GET.get("q", "").strip()
        found = self.access.tenants.filter(Q(slug__icontains=text) | Q(name__icontains=text))
        choices = found.order_by("slug").values("slug", "name")[:SUGGESTIONS]
        return JsonResponse({"results": list(choices)})


class Overview(Page):
    title = _("Overview")
    template_name = "console/tenants/overview.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data()
        context["panels"] = [
            (panel, render_to_string(panel.template, context | own, self.request))
            for panel in offered("tenant_panels", self.access)
            if (own := panel.context(self.access, self.tenant)) is not None
        ]
        return context
