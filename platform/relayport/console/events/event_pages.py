"""What can be done to deliveries, and the events on a tenant's overview."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.base.each_row import EachRowPage
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport.console.events.rows import EVENTS
from relayport_events.models import Delivery
from relayport_events.resending import discard, resend
from relayport_tenants.models import Tenant

IN_PANEL = 5


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    events = EVENTS.defer("data_json").filter(tenant=tenant)
    return {"events": events.order_by("-created_at", "-pk")[:IN_PANEL]}


class Resend(ActionPage, RecordPage):
    label = _("Send again")
    needs = Can.OPERATE
    in_rows = True

    @classmethod
    def is_offered(cls, record: Delivery) -> bool:
        return record.endpoint.enabled and not record.event.erased

    def save(self, form: forms.Form) -> HttpResponse:
        resend(self.staff, self.record)
        return self.done(_("It is on its way. Reload to see the answer."))


class Discard(ActionPage, RecordPage):
    label = _("Discard")
    needs = Can.OPERATE
    in_rows = True

    @classmethod
    def is_offered(cls, record: Delivery) -> bool:
        return record.status in Delivery.UNDECIDED

    @classmethod
    def question_for(cls, record: Delivery) -> str:
        return str(_("Discard this event? This endpoint will not get it."))

    def save(self, form: forms.Form) -> HttpResponse:
        discard(self.staff, self.record)
        return self.done(_("Discarded."))


class ResendMany(EachRowPage):
    title = Resend.label
    lead = _("Each keeps its id, so the receiver can skip those it has seen.")
    needs = Can.OPERATE

    def act(self, row: Delivery, **values: Any) -> None:
        resend(self.staff, row)


class DiscardMany(EachRowPage):
    title = Discard.label
    lead = _("Their endpoints will not get these events.")
    needs = Can.OPERATE
    dangerous = True

    def act(self, row: Delivery, **values: Any) -> None:
        discard(self.staff, row)
