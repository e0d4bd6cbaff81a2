from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can, staff_access
from relayport.console.base.columns import link, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.links import admin_url
from relayport.console.plans.filters import PlanFilters
from relayport.console.site import site
from relayport.console.tools.forms import ToolsField
from relayport.console.tools.visibility import (
    visible_plans,
)
from relayport_tenants.models import Tenant
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.plans import create_plan, delete_plan, update_plan
from relayport_tools.models import Plan


class PlanForm(forms.ModelForm):
    tools = ToolsField(label=_("Tools"), required=False)


@admin.register(Plan, site=site)
class PlanAdmin(ConsoleAdmin):
    lead = _("A plan is a named set of tools. Change it once, and all its tenants follow.")
    add_label = _("Add a plan")
    empty_message = _("No plans yet.")
    needs_to_add = needs_to_change = needs_to_delete = Can.MANAGE_CATALOGUE
    tenant_field = None
    filterset_class = PlanFilters
    list_display = ["plan", "tool_count", "tenant_count"]
    ordering = [Lower("name")]
    form = PlanForm
    fields = ["name", "description", "tools"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Plan]:
        access = staff_access(request)
        visible = None if access.all_tenants else Q(subscriptions__tenant__in=access.tenant_ids)
        return visible_plans(access).annotate(tenants=Count("subscriptions", filter=visible))

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        plan = super().get_object(request, object_id, from_field)
        # These differ only for people who cannot save a plan.
        plan.tools = plan.visible_tools
        return plan

    @admin.display(description=_("Plan"), ordering=Lower("name"))
    def plan(self, plan: Plan) -> str:
        return two_lines(plan.name, plan.description)

    @admin.display(description=_("Tools"))
    def tool_count(self, plan: Any) -> int:
        return len(plan.visible_tools)

    @admin.display(description=_("Tenants"), ordering="tenants")
    def tenant_count(self, plan: Any) -> str:
        return link(admin_url(Tenant, plan=plan.name), plan.tenants)

    def create(self, request: HttpRequest, values: dict[str, Any]) -> Plan:
        return create_plan(staff_access(request).staff, **values)

    def update(self, request: HttpRequest, record: Plan, changes: dict[str, Any]) -> None:
        if "tools" in changes:
            # A tool that is out of the catalogue for now had no box to tick.
            changes["tools"] = {*changes["tools"], *(record.tools - registry.all_tools().keys())}
        update_plan(staff_access(request).staff, record, **changes)

    def delete_model(self, request: HttpRequest, obj: Plan) -> None:
        delete_plan(staff_access(request).staff, obj)
