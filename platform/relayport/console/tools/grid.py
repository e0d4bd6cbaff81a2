"""One tenant's tools."""

from collections import Counter
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.base.fields import WordsField
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.links import page_url
from relayport.console.tools.forms import SwitchForm, ToolFilters, matches
from relayport.console.tools.switching import switch_and_tell
from relayport.console.tools.table import TablePage
from relayport.console.tools.views import SwitchPage
from relayport.console.tools.visibility import (
    tool_named,
    visible_states,
)
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.availability import tool_states
from relayport_tools.catalogue.switches import switch_tools

DOMAINS_IN_PANEL = 24


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    states = visible_states(access, tenant).values()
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


class Grid(TablePage):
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
        self.states = visible_states(self.access, self.tenant).values()
        return super().get_context_data(has_no_tools=not any(s.enabled for s in self.states))


class GridForm(FormPage):
    needs = Can.SWITCH_TOOLS

    def get_back_url(self) -> str:
        return page_url("tenant-tools", self.tenant.slug)


class SwitchTicked(ActionPage, GridForm, SwitchPage):
    pass


class SwitchOne(ActionPage, GridForm):
    form_class = SwitchForm

    def save(self, form: SwitchForm) -> HttpResponse:
        name = tool_named(self.access, self.kwargs["name"]).name
        switch_and_tell(self.request, [self.tenant], [name], form.cleaned_data["enabled"])
        return HttpResponseRedirect(self.back_url)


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
        state = tool_states(self.tenant)[tool_named(self.access, self.kwargs["name"]).name]
        return {field: getattr(state, field) for field in LimitsForm.base_fields}

    def save(self, form: LimitsForm) -> HttpResponse:
        switch_tools(self.staff, [self.tenant], [self.kwargs["name"]], **self.changes)
        return self.done(_("Saved."))
