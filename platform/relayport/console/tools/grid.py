"""One tenant's tools."""

from collections import Counter
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Access, Can
from relayport.console.base.fields import WordsField
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.links import page_url
from relayport.console.tools.forms import SwitchField, ToolFilters, ToolsField, matches
from relayport.console.tools.reach import tool_named
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.availability import tool_states
from relayport_tools.catalogue.switches import switch_tools

DOMAINS_IN_PANEL = 24


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    states = tool_states(tenant).values()
    on = [state.tool for state in states if state.enabled]
    domains = Counter(tool.name.split(".")[0] for tool in on)
    return {
        "on": len(on),
        "off": len(states) - len(on),
        "writes": sum(tool.is_write for tool in on),
        "domains": domains.most_common(DOMAINS_IN_PANEL),
    }


class GridFilters(ToolFilters):
    state = forms.ChoiceField(
        label=_("State"), choices=[("", _("Any")), ("on", _("On")), ("off", _("Off"))]
    )


class Grid(ListPage):
    title = _("Tools")
    lead = _("A switch holds from the next call. A tool that is off is absent from the manifest.")
    template_name = "console/tools/grid.html"
    filter_form = GridFilters
    per_page = 100

    def find(self, filters: dict[str, Any]) -> Any:
        wanted = filters.get("state")
        return [
            state
            for state in self.states
            if matches(state.tool, filters) and wanted in (None, "on" if state.enabled else "off")
        ]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        self.states = tool_states(self.tenant).values()
        return super().get_context_data(has_no_tools=not any(s.enabled for s in self.states))


class GridForm(FormPage):
    needs = Can.SWITCH_TOOLS

    def get_back_url(self) -> str:
        return page_url("tenant-tools", self.tenant.slug)


class SwitchForm(forms.Form):
    enabled = SwitchField()


class TickedForm(SwitchForm):
    tools = ToolsField()


class SwitchTicked(ActionPage, GridForm):
    form_class = TickedForm

    def save(self, form: TickedForm) -> HttpResponse:
        names = form.cleaned_data["tools"]
        switch_tools(self.staff, [self.tenant], names, enabled=form.cleaned_data["enabled"])
        message = ngettext("Switched %(count)d tool.", "Switched %(count)d tools.", len(names))
        return self.done(message % {"count": len(names)})


class SwitchOne(ActionPage, GridForm):
    form_class = SwitchForm

    def save(self, form: SwitchForm) -> HttpResponse:
        name = tool_named(self.kwargs["name"]).name
        switch_tools(self.staff, [self.tenant], [name], **form.cleaned_data)
        return self.done(f"{name}: {tool_states(self.tenant)[name].explanation}")


class LimitsForm(forms.Form):
    allowed_roles = WordsField(
        label=_("Only these roles"),
        required=False,
        help_text=_("With commas between them, such as: manager, owner. Empty means any."),
    )
    allowed_departments = WordsField(
        label=_("Only these departments"),
        required=False,
        help_text=_("If you fill in both, a person must match both."),
    )


class Limits(GridForm):
    lead = _(
        "Judged by the person whom the caller names. Claude and Codex name nobody, "
        "so they cannot use a limited tool."
    )
    form_class = LimitsForm

    def get_title(self) -> str:
        return _("Who may use %(name)s") % {"name": self.kwargs["name"]}

    def get_initial(self) -> dict[str, Any]:
        state = tool_states(self.tenant)[tool_named(self.kwargs["name"]).name]
        return {field: getattr(state, field) for field in LimitsForm.base_fields}

    def save(self, form: LimitsForm) -> HttpResponse:
        switch_tools(self.staff, [self.tenant], [self.kwargs["name"]], **form.cleaned_data)
        return self.done(_("Saved."))
