from functools import cached_property
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Can
from relayport.console.base.fields import PairsField, field_of
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.base.moments import SpanEndField
from relayport.console.credentials.rotation import RotationForm
from relayport.console.events.rows import DELIVERIES, ENDPOINTS, with_health
from relayport.console.links import page_url
from relayport_events import endpoints, resending
from relayport_events.models import Delivery, Endpoint
from relayport_events.types import filter_choices

ANY = ("", _("Any"))


class HealthFilter(forms.Form):
    health = forms.ChoiceField(
        label=_("Health"), choices=[ANY, *Endpoint.Health.choices, ("dead", _("Given up on"))]
    )


class EndpointList(ListPage):
    title = _("Endpoints")
    lead = _("Where events are sent.")
    template_name = "console/events/endpoints.html"
    queryset = ENDPOINTS.order_by("-pk")
    filter_form = HealthFilter
    search_fields = ("url__icontains", "description__icontains")
    search_hint = _("URL or description")
    empty_message = _("No endpoints yet.")

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        return with_health(rows, filters.get("health"))


class StatusFilter(forms.Form):
    status = forms.ChoiceField(label=_("Status"), choices=[ANY, *Delivery.Status.choices])


class Deliveries(ListPage):
    """An endpoint's page: how it stands, and what was sent to it."""

    title = _("Endpoint")
    template_name = "console/events/endpoint.html"
    filter_form = StatusFilter
    search_fields = ("event__public_id",)
    search_hint = _("Event id")
    empty_message = _("Nothing sent yet")

    @cached_property
    def endpoint(self) -> Endpoint:
        if found := self.visible(ENDPOINTS).filter(pk=self.kwargs["pk"]).first():
            return found
        raise Http404(_("There is no such record."))

    def get_queryset(self) -> QuerySet[Any]:
        return DELIVERIES.filter(endpoint=self.endpoint).defer("event__data_json").order_by("-pk")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        held = self.endpoint.deliveries.filter(status=Delivery.Status.HELD).exists()
        failed = self.endpoint.deliveries.filter(status=Delivery.Status.FAILED).exists()
        return super().get_context_data(endpoint=self.endpoint, has_held=held, has_failed=failed)


class EndpointForm(forms.Form):
    url = field_of(Endpoint, "url")
    description = field_of(Endpoint, "description")
    event_types = forms.MultipleChoiceField(
        label=_("Event types"),
        choices=lambda: [(name, name) for name in filter_choices() if name != "*"],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none ticked, it gets every type."),
    )
    headers = PairsField(
        label=_("Fixed headers"), required=False, help_text=_("One on each line, as Name: value.")
    )


class EditForm(EndpointForm):
    keep_headers = forms.BooleanField(
        label=_("Keep the stored headers, unless new ones are given above"), required=False
    )


class EndpointPage(FormPage):
    needs = Can.MANAGE_SECRETS
    queryset = ENDPOINTS

    def get_back_url(self) -> str:
        if "pk" in self.kwargs:
            return page_url("endpoint", self.tenant.slug, self.record.pk)
        return page_url("tenant-endpoints", self.tenant.slug)

    def show_secret(self, made: endpoints.EndpointWithSecret) -> HttpResponse:
        return self.show_once(
            _("The receiver verifies events with this secret"),
            {_("Signing secret"): made.secret},
            done_url=page_url("endpoint", self.tenant.slug, made.endpoint.pk),
        )


class Create(EndpointPage):
    title = submit_label = _("Add an endpoint")
    form_class = EndpointForm

    def save(self, form: EndpointForm) -> HttpResponse:
        made = endpoints.create_endpoint(self.staff, self.tenant, **form.cleaned_data)
        return self.show_secret(made)


class Edit(EndpointPage):
    title = _("Edit endpoint")
    form_class = EditForm

    def get_initial(self) -> dict[str, Any]:
        stored = {name: getattr(self.record, name) for name in endpoints.EDITABLE}
        return stored | {"keep_headers": True}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form: Any = super().get_form(**bound)
        # Saving must not widen a filter whose type is no longer declared.
        types = form.fields["event_types"]
        types.choices = sorted({*types.choices, *((t, t) for t in self.record.event_types)})
        if not self.record.headers_ciphertext:
            del form.fields["keep_headers"]
        return form

    def save(self, form: EditForm) -> HttpResponse:
        changes = form.cleaned_data
        if changes.pop("keep_headers", False) and not changes["headers"]:
            del changes["headers"]
        endpoints.update_endpoint(self.staff, self.record, **changes)
        return self.done(_("Saved."))


class Rotate(EndpointPage):
    title = _("Rotate the signing secret")
    lead = _("While both work, each event carries a signature by each.")
    form_class = RotationForm
    submit_label = _("Rotate")

    def save(self, form: RotationForm) -> HttpResponse:
        overlap = form.cleaned_data["overlap"]
        return self.show_secret(endpoints.rotate_secret(self.staff, self.record, overlap))


class Delete(ActionPage, EndpointPage):
    def save(self, form: forms.Form) -> HttpResponse:
        endpoints.delete_endpoint(self.staff, self.record)
        return self.done(_("Deleted."), page_url("tenant-endpoints", self.tenant.slug))


class SwitchForm(forms.Form):
    enabled = forms.BooleanField(required=False)


class Switch(ActionPage, EndpointPage):
    form_class = SwitchForm

    def save(self, form: SwitchForm) -> HttpResponse:
        endpoint = endpoints.update_endpoint(self.staff, self.record, **form.cleaned_data)
        return self.done(_("Switched on.") if endpoint.enabled else _("Switched off."))


class SendTest(ActionPage, EndpointPage):
    needs = Can.OPERATE

    def save(self, form: forms.Form) -> HttpResponse:
        resending.send_test_event(self.staff, self.record)
        return self.done(_("A test event is on its way. Reload to see the answer."))


class Discard(ActionPage, EndpointPage):
    needs = Can.OPERATE

    def save(self, form: forms.Form) -> HttpResponse:
        resending.discard_all(self.staff, self.record)
        return self.done(_("Discarded."))


class ReplayForm(forms.Form):
    since = SpanEndField(
        label=_("Send every event since"),
        required=False,
        help_text=_("Leave it empty to send only those that are held or have failed."),
    )
    only_undelivered = forms.BooleanField(label=_("Skip those that were delivered"), required=False)


class Replay(EndpointPage):
    title = submit_label = _("Replay events")
    lead = _("Each keeps its id, so the receiver can skip those it has seen.")
    needs = Can.OPERATE
    form_class = ReplayForm

    def save(self, form: ReplayForm) -> HttpResponse:
        count = resending.replay(self.staff, self.record, **form.cleaned_data)
        message = ngettext("%(count)d event is queued.", "%(count)d events are queued.", count)
        return self.done(message % {"count": count})
