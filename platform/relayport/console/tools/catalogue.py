"""Tools across tenants."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext, pgettext_lazy

from relayport.console.access import Can
from relayport.console.base.fields import TenantsField
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.links import page_url
from relayport.console.tools import reach
from relayport.console.tools.forms import ToolFilters, by_domain, matches
from relayport.console.tools.grid import SwitchForm, TickedForm
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.plans import update_plan
from relayport_tools.catalogue.switches import restore_tool, switch_tools, withdraw_tool
from relayport_tools.models import Plan


class ToolList(ListPage):
    title = _("Tools")
    lead = _("One catalogue for all tenants. A tool is off until a plan or a switch turns it on.")
    template_name = "console/tools/list.html"
    filter_form = ToolFilters
    tenant_field = None

    def find(self, filters: dict[str, Any]) -> Any:
        return [tool for tool in self.tools if matches(tool, filters)]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        self.tools = registry.all_tools().values()
        deprecated = [tool.name for tool in self.tools if tool.deprecated]
        called = reach.recent_callers(deprecated, self.access).order_by().values_list("tool")
        context = super().get_context_data(still_called=sorted({name for (name,) in called}))
        return context | {"rows": reach.reach_of(context["rows"], self.access)}


class ToolPage(ListPage):
    """A tool's definition and switches, above the tenants that call it."""

    template_name = "console/tools/tool.html"
    tenant_field = None
    empty_message = _("Nobody has called it in the last 30 days.")

    def get_title(self) -> str:
        return self.kwargs["name"]

    def find(self, filters: dict[str, Any]) -> Any:
        return reach.recent_callers([self.kwargs["name"]], self.access)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        tool = reach.tool_named(self.kwargs["name"])
        context = super().get_context_data(
            tool=tool,
            reach=reach.reach_of([tool], self.access)[0],
            plans=Plan.objects.order_by(Lower("name")),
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
        name = reach.tool_named(self.kwargs["name"]).name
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


class ForTenants(FormPage):
    needs = Can.SWITCH_TOOLS
    title = _("Switch tools for many tenants")
    template_name = "console/tools/switch.html"
    form_class = TenantsForm
    submit_label = pgettext_lazy("verb", "Switch")

    def get_initial(self) -> dict[str, Any]:
        return {field: self.request.GET.getlist(field) for field in ("tenants", "tools")}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        if not self.access.can(Can.MANAGE_CATALOGUE):
            del form.fields["all_tenants"]
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(domains=by_domain(), **kwargs)

    def get_back_url(self) -> str:
        return page_url("tools")

    def save(self, form: TenantsForm) -> HttpResponse:
        asked = form.cleaned_data
        tenants = list(self.access.tenants) if asked.get("all_tenants") else asked["tenants"]
        switch_tools(self.staff, tenants, asked["tools"], enabled=asked["enabled"])
        message = ngettext(
            "Switched for %(count)d tenant.", "Switched for %(count)d tenants.", len(tenants)
        )
        return self.done(message % {"count": len(tenants)})
