from copy import copy
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.credentials.rotation import RotationForm
from relayport.console.events.filters import EndpointFilters
from relayport.console.events.forms import EndpointForm, use_case_values
from relayport.portal.owner.pages import OwnerFormPage, OwnerList, OwnerPage
from relayport_events import endpoints, resending
from relayport_events.models import Endpoint


class OfEndpoints(OwnerPage):
    section = "endpoints"
    queryset = Endpoint.objects.order_by("-pk")


class Endpoints(OfEndpoints, OwnerList):
    template_name = "portal/owner/endpoints.html"
    lead = _("Where events are sent.")
    filterset_class = EndpointFilters


class Add(OfEndpoints, OwnerFormPage):
    title = _("Add an endpoint")

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = EndpointForm(**bound)
        del form.fields["remove_headers"]
        return form

    def save(self, form: EndpointForm) -> HttpResponse:
        values = use_case_values(form.cleaned_data)
        made = endpoints.create_endpoint(self.by, self.tenant, **values)
        return self.show_secret(_("Signing secret"), made.secret)


class Edit(OfEndpoints, OwnerFormPage):
    title = _("Edit endpoint")

    def get_form(self, **bound: Any) -> forms.BaseForm:
        # The form writes what was typed to its instance, so it gets a copy.
        form = EndpointForm(instance=copy(self.record), **bound)
        if not self.record.headers_ciphertext:
            del form.fields["remove_headers"]
        return form

    def save(self, form: EndpointForm) -> HttpResponse:
        endpoints.update_endpoint(self.by, self.record, **use_case_values(self.changes))
        return self.done(_("Saved."))


class SendTest(OfEndpoints, OwnerFormPage):
    title = submit_label = _("Send a test event")

    def save(self, form: forms.Form) -> HttpResponse:
        resending.send_test_event(self.by, self.record)
        return self.done(_("A test event is on its way. Reload to see the answer."))


class Rotate(OfEndpoints, OwnerFormPage):
    title = _("Rotate the signing secret")
    lead = _("While both work, each event carries a signature by each.")
    submit_label = _("Rotate")
    form_class = RotationForm

    def save(self, form: RotationForm) -> HttpResponse:
        made = endpoints.rotate_secret(self.by, self.record, form.cleaned_data["overlap"])
        return self.show_secret(_("Signing secret"), made.secret)


class Delete(OfEndpoints, OwnerFormPage):
    title = _("Delete this endpoint?")
    lead = _("Events that have not reached it yet will not be sent.")
    submit_label = _("Delete")
    dangerous = True

    def save(self, form: forms.Form) -> HttpResponse:
        endpoints.delete_endpoint(self.by, self.record)
        return self.done(_("The endpoint is deleted."))
