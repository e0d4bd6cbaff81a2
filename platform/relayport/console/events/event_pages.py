from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.base.form_views import ActionPage
from relayport.console.base.lists import ListPage
from relayport.console.base.moments import SpanForm
from relayport.console.base.views import Page
from relayport.console.events.rows import DELIVERIES, EVENTS, events_within
from relayport.console.links import page_url
from relayport_events.resending import discard, resend
from relayport_events.types import TEST_TYPE, declared_types
from relayport_tenants.models import Tenant

IN_PANEL = 5
LISTED = EVENTS.defer("data_json")


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    return {"events": LISTED.filter(tenant=tenant).order_by("-created_at", "-pk")[:IN_PANEL]}


class EventFilters(SpanForm):
    type = forms.ChoiceField(
        label=_("Type"),
        choices=lambda: [("", _("Any")), *((t, t) for t in (*declared_types(), TEST_TYPE))],
    )


class EventList(ListPage):
    title = _("Events")
    template_name = "console/events/events.html"
    queryset = LISTED
    filter_form = EventFilters
    search_fields = ("public_id",)
    search_hint = _("Event id")
    empty_message = _("No events yet.")

    def find(self, filters: dict[str, Any]) -> Any:
        # Each order follows an index.
        of_one_tenant = self.is_of_one_tenant or "tenant" in filters
        return super().find(filters).order_by(*["-created_at"] * of_one_tenant, "-pk")

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        return events_within(rows, **filters)


class EventPage(Page):
    template_name = "console/events/event.html"
    queryset = EVENTS

    def get_title(self) -> str:
        return self.record.type

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        deliveries = DELIVERIES.filter(event=self.record).defer("event__data_json").order_by("pk")
        return super().get_context_data(event=self.record, deliveries=deliveries)


class DeliveryAction(ActionPage):
    needs = Can.OPERATE
    queryset = DELIVERIES
    tenant_field = "endpoint__tenant"

    def get_back_url(self) -> str:
        return page_url("event", self.tenant.slug, self.record.event_id)


class Discard(DeliveryAction):
    def save(self, form: forms.Form) -> HttpResponse:
        discard(self.staff, self.record)
        return self.done(_("Discarded."))


class Resend(DeliveryAction):
    def save(self, form: forms.Form) -> HttpResponse:
        resend(self.staff, self.record)
        return self.done(_("It is on its way. Reload to see the answer."))
