"""What can be done to one endpoint, and to those that are ticked."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Can
from relayport.console.base.each_row import EachRowPage
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport.console.base.views import show_once
from relayport.console.credentials.rotation import RotationForm
from relayport.console.events.forms import ReplayForm
from relayport.console.links import admin_url
from relayport_events import endpoints, resending
from relayport_events.models import Endpoint


def show_secret(request: HttpRequest, made: endpoints.EndpointWithSecret) -> HttpResponse:
    title = _("The receiver verifies events with this secret")
    return show_once(request, title, {_("Signing secret"): made.secret}, admin_url(made.endpoint))


class Rotate(RecordPage):
    title = _("Rotate the signing secret")
    lead = _("While both work, each event carries a signature by each.")
    label = submit_label = _("Rotate")
    needs = Can.MANAGE_SECRETS
    form_class = RotationForm

    def save(self, form: RotationForm) -> HttpResponse:
        made = endpoints.rotate_secret(self.staff, self.record, form.cleaned_data["overlap"])
        return show_secret(self.request, made)


class SwitchOn(ActionPage, RecordPage):
    label = _("Switch on")
    needs = Can.MANAGE_SECRETS
    enables = True

    @classmethod
    def is_offered(cls, record: Endpoint) -> bool:
        return record.enabled != cls.enables

    def save(self, form: forms.Form) -> HttpResponse:
        endpoints.update_endpoint(self.staff, self.record, enabled=self.enables)
        return self.done(_("Switched on.") if self.enables else _("Switched off."))


class SwitchOff(SwitchOn):
    label = _("Switch off")
    enables = False


class Sending(RecordPage):
    needs = Can.OPERATE

    @classmethod
    def is_offered(cls, record: Endpoint) -> bool:
        return record.enabled


class SendTest(ActionPage, Sending):
    label = _("Send a test event")
    icon = "paper-airplane"

    def save(self, form: forms.Form) -> HttpResponse:
        resending.send_test_event(self.staff, self.record)
        return self.done(_("A test event is on its way. Reload to see the answer."))


class Replay(Sending):
    title = submit_label = _("Replay events")
    lead = _("Each keeps its id, so the receiver can skip those it has seen.")
    icon = "arrow-uturn-left"
    form_class = ReplayForm

    def save(self, form: ReplayForm) -> HttpResponse:
        count = resending.replay(self.staff, self.record, **form.cleaned_data)
        message = ngettext("%(count)d event is queued.", "%(count)d events are queued.", count)
        return self.done(message % {"count": count})


class Discard(ActionPage, RecordPage):
    label = _("Discard undelivered")
    needs = Can.OPERATE

    @classmethod
    def is_offered(cls, record: Endpoint) -> bool:
        return record.has_undelivered

    @classmethod
    def question_for(cls, record: Endpoint) -> str:
        return str(_("Discard every held and failed event? This endpoint will not get them."))

    def save(self, form: forms.Form) -> HttpResponse:
        resending.discard_all(self.staff, self.record)
        return self.done(_("Discarded."))


class ReplayMany(EachRowPage):
    title, lead, form_class = Replay.title, Replay.lead, ReplayForm
    needs = Can.OPERATE

    def act(self, row: Endpoint, **values: Any) -> None:
        resending.replay(self.staff, row, **values)


class SwitchManyOn(EachRowPage):
    title = SwitchOn.label
    needs = Can.MANAGE_SECRETS
    enables = True

    def act(self, row: Endpoint, **values: Any) -> None:
        endpoints.update_endpoint(self.staff, row, enabled=self.enables)


class SwitchManyOff(SwitchManyOn):
    title = SwitchOff.label
    enables = False
