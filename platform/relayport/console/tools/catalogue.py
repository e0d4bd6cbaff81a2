"""Tools across tenants."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.fields import TenantsField
from relayport.console.base.form_views import ActionPage
from relayport.console.links import page_url
from relayport.console.tools import reach
from relayport.console.tools.forms import SwitchForm, TickedForm, ToolFilters, matches
from relayport.console.tools.table import TablePage
from relayport.console.tools.views import SwitchPage
from relayport.console.tools.visibility import (
    tool_named,
    visible_plans,
    visible_tools,
)
from relayport_tools.catalogue.plans import update_plan
from relayport_tools.catalogue.switches import restore_tool, withdraw_tool
from relayport_tools.models import Plan


class ToolList(TablePage):
    title = _("Tools")
    lead = _("One catalogue for all tenants. A tool is off until a plan or a switch turns it on.")
    template_name = "console/tools/list.html"
    filter_form = ToolFilters

    def find(self, filters: dict[str, Any]) -> Any:
        return [tool for tool in self.tools if matches(tool, filters)]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        self.tools = visible_tools(self.access).values()
        deprecated = [tool.name for tool in self.tools if tool.deprecated]
        called = reach.recent_callers(deprecated, self.access).order_by().values_list("tool")
        context = super().get_context_data(still_called=sorted({name for (name,) in called}))
        return context | {"rows": reach.reach_of(context["rows"], self.access)}


class ToolPage(TablePage):
    """A tool's definition and switches, above the tenants that call it."""

    template_name = "console/tools/tool.html"
    empty_message = _("Nobody has called it in the last 30 days.")

    def get_title(self) -> str:
        return self.kwargs["name"]

    def find(self, filters: dict[str, Any]) -> Any:
        return reach.recent_callers([self.kwargs["name"]], self.access)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        tool = tool_named(self.access, self.kwargs["name"])
        context = super().get_context_data(
            tool=tool,
            reach=reach.reach_of([tool], self.access)[0],
            plans=visible_plans(self.access).order_by(Lower("name")),
        )
        return context | {"rows": reach.with_tenants(context["rows"], self.access)}


class ToolAction(ActionPage):
    needs = Can.MANAGE_CATALOGUE
    form_class = SwitchForm
    tenant_field = None

    def get_back_url(self) -> str:
        return page_url("tool", self.kwargs["name"])


class Withdraw(ToolAction):
    def save(self, form: SwitchForm) -> HttpResponse:
        name = tool_named(self.access, self.kwargs["name"]).name
        if form.cleaned_data["enabled"] is False:
            withdraw_tool(self.staff, name)
            return self.done(_("%(name)s is off for everyone.") % {"name": name})
        restore_tool(self.staff, name)
        return self.done(_("Plans and switches decide about %(name)s again.") % {"name": name})


class ForPlan(ToolAction):
    queryset = Plan.objects.all()

    def save(self, form: SwitchForm) -> HttpResponse:
        # Locked, so that two people who each add a tool do not undo one another.
        plan = Plan.objects.select_for_update(no_key=True).get(pk=self.record.pk)
        tool, others = {self.kwargs["name"]}, set(plan.tools)
        tools = others | tool if form.cleaned_data["enabled"] else others - tool
        update_plan(self.staff, plan, tools=tools)
        return self.done(_("The plan %(plan)s is saved.") % {"plan": plan.name})


class TenantsForm(TickedForm):
    tenants = TenantsField(
        label=_("Tenants"), required=False, help_text=_("Slugs, with commas between them.")
    )
    all_tenants = forms.BooleanField(
        label=_("Every tenant"),
        required=False,
        help_text=_("Those that exist now. For future tenants, put the tool in their plan."),
    )
    field_order = ["tenants", "all_tenants", "enabled"]

    def clean(self) -> None:
        if self.cleaned_data.get("tenants") == [] and not self.cleaned_data.get("all_tenants"):
            raise ValidationError({"tenants": _("Name at least one tenant.")})


class ForTenants(SwitchPage):
    title = _("Switch tools for many tenants")
    template_name = "console/tools/switch.html"
    form_class = TenantsForm

    def get_initial(self) -> dict[str, Any]:
        return {field: self.request.GET.getlist(field) for field in ("tenants", "tools")}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        if not self.access.can(Can.MANAGE_CATALOGUE):
            del form.fields["all_tenants"]
        return form

    def get_back_url(self) -> str:
        return page_url("tools")

    def get_tenants(self, asked: dict[str, Any]) -> Any:
        return list(self.access.tenants) if asked.get("all_tenants") else asked["tenants"]
