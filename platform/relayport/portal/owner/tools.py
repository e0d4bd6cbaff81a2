from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.templatetags.console import in_my_language
from relayport.portal.owner.pages import OwnerFormPage
from relayport.portal.owner.switching import owners_tools, switch_as_owner
from relayport_tools.approvals.policy import set_needs_approval
from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue.availability import ToolState
from relayport_tools.models import FreedTool


class ToolsForm(forms.Form):
    on = forms.MultipleChoiceField(
        label=_("Tools that are on"), required=False, widget=forms.CheckboxSelectMultiple
    )
    freed = forms.MultipleChoiceField(
        label=_("Writes that need no approval"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


def _choice(tool: Tool) -> tuple[str, str]:
    if (title := in_my_language(tool.title)) in ("", tool.name):
        return tool.name, tool.name
    return tool.name, format_html("<span>{} <small>{}</small></span>", title, tool.name)


class Tools(OwnerFormPage):
    section = "tools"
    lead = _("These are the tools that you have been given. Untick one to switch it off.")

    @cached_property
    def states(self) -> dict[str, ToolState]:
        return owners_tools(self.tenant)

    def get_form(self, **bound: Any) -> forms.BaseForm:
        tools = [state.tool for state in self.states.values()]
        writes = [tool for tool in tools if tool.is_write]
        freed = FreedTool.objects.filter(tenant=self.tenant, tool__in=[t.name for t in writes])
        initial = {
            "on": [name for name, state in self.states.items() if state.enabled],
            "freed": list(freed.values_list("tool", flat=True)),
        }
        form: Any = ToolsForm(initial=initial, **bound)
        form.fields["on"].choices = [_choice(tool) for tool in tools]
        form.fields["freed"].choices = [_choice(tool) for tool in writes]
        return form

    def save(self, form: ToolsForm) -> HttpResponse:
        were_on, on = set(form.initial["on"]), set(form.cleaned_data["on"])
        switch_as_owner(self.by, self.tenant, on=on - were_on, off=were_on - on)
        freed = set(form.cleaned_data["freed"])
        for name in sorted(freed ^ set(form.initial["freed"])):
            set_needs_approval(self.by, self.tenant, name, name not in freed)
        return self.done(_("Saved."))
