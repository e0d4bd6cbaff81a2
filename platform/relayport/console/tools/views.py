from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext, pgettext_lazy

from relayport.console.access import Can
from relayport.console.base.form_views import BulkPage
from relayport.console.tools.grid import TickedForm
from relayport_tools.catalogue.switches import switch_tools


class SwitchTools(BulkPage):
    needs = Can.SWITCH_TOOLS
    title = _("Switch tools")
    form_class = TickedForm
    submit_label = pgettext_lazy("verb", "Switch")

    def save(self, form: Any) -> HttpResponse:
        asked, tenants = form.cleaned_data, list(self.rows)
        switch_tools(self.staff, tenants, asked["tools"], enabled=asked["enabled"])
        message = ngettext(
            "Switched for %(count)d tenant.", "Switched for %(count)d tenants.", len(tenants)
        )
        return self.done(message % {"count": len(tenants)})
