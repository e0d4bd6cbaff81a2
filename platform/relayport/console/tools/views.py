from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from relayport.console.access import Can
from relayport.console.base.form_views import BulkPage, FormPage
from relayport.console.tools.forms import TickedForm
from relayport.console.tools.switching import switch_and_tell
from relayport.console.tools.visibility import visible_tools
from relayport_tenants.models import Tenant


class SwitchPage(FormPage):
    """Switches the ticked tools."""

    needs = Can.SWITCH_TOOLS
    form_class: type[forms.BaseForm] = TickedForm
    submit_label = pgettext_lazy("verb", "Switch")

    def get_tenants(self, asked: dict[str, Any]) -> Sequence[Tenant]:
        return [self.tenant]

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        form.fields["tools"].widget.tools = visible_tools(self.access)
        return form

    def save(self, form: Any) -> HttpResponse:
        asked = form.cleaned_data
        switch_and_tell(self.request, self.get_tenants(asked), asked["tools"], asked["enabled"])
        return HttpResponseRedirect(self.back_url)


class SwitchTools(SwitchPage, BulkPage):
    title = _("Switch tools")

    def get_tenants(self, asked: dict[str, Any]) -> Sequence[Tenant]:
        return list(self.rows)
