"""An owner gives only the credential. The rest of a connection confines the tenant.

Test results and refusals can quote an address or a fixed argument, so they are not passed on.
"""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.transaction import non_atomic_requests
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from relayport.console.sources.connection_forms import credential_form
from relayport.portal.owner.pages import OwnerFormPage, OwnerPage
from relayport_tools.sources.connections.changes import update_connection
from relayport_tools.sources.connections.probing import probe_connection
from relayport_tools.sources.models import Connection

STAFF_MUST_MEND = _("This connection has a fault that only support can mend. Nothing was saved.")


class OfConnections(OwnerPage):
    section = "connections"
    queryset = Connection.objects.select_related("source").order_by("source__name")


class Connections(OfConnections):
    template_name = "portal/owner/connections.html"
    lead = _("Other systems that your tools call.")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(rows=self.rows, **kwargs)


class Renew(OfConnections, OwnerFormPage):
    lead = _("What you leave empty stays as it is. Nothing that you type is shown again.")
    # No transaction stays open while the upstream answers the test.
    is_atomic = False

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        return non_atomic_requests(super().as_view(**options))

    def get_title(self) -> str:
        return _("Connection to %(source)s") % {"source": self.record.source}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        if self.record.auth == Connection.Auth.NONE:
            raise Http404(_("This connection needs no credential."))
        return credential_form(self.record, **bound)

    def save(self, form: forms.Form) -> HttpResponse:
        given = {name: value for name, value in form.cleaned_data.items() if value}
        if not given:
            raise ValidationError(_("Type the new credential."))
        try:
            saved = update_connection(self.by, self.record, **given)
        except ValidationError as refusal:
            if refusal.update_error_dict({}).keys() - form.fields.keys():
                raise ValidationError(STAFF_MUST_MEND) from refusal
            raise
        passed = probe_connection(self.by, saved).test_passed
        if passed is False:
            messages.error(self.request, _("Saved, but the test failed. Check the credential."))
            return HttpResponseRedirect(self.get_back_url())
        return self.done(_("Saved, and the test passed.") if passed else _("Saved."))
