"""What lists and pages show of an event or a delivery."""

from django.contrib import admin
from django.template.defaultfilters import truncatechars
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.base.columns import link, two_lines
from relayport.console.links import admin_url
from relayport.console.templatetags.audit_log import approval_link
from relayport.console.templatetags.console import pretty_json
from relayport_events.models import Delivery, Event


@admin.display(description=_("Event"))
def type_and_id(event: Event) -> str:
    return format_html('<span class="anywhere">{}</span>', two_lines(event.type, event.public_id))


@admin.display(description=_("Approval"))
def approval(event: Event) -> str:
    return approval_link(event.tenant_id, event.approval_id)


@admin.display(description=_("Deliveries"))
def statuses(event: Event) -> str:
    return render_to_string("console/events/statuses.html", {"event": event})


@admin.display(description=_("Data"))
def event_data(event: Event) -> str:
    if event.erased:
        return str(_("Erased"))
    return format_html("<pre>{}</pre>", pretty_json(event.data_json))


@admin.display(description=_("Event"))
def event_link(delivery: Delivery) -> str:
    return link(admin_url(delivery.event), type_and_id(delivery.event))


@admin.display(description=_("Endpoint"))
def endpoint_link(delivery: Delivery) -> str:
    to = link(admin_url(delivery.endpoint), truncatechars(delivery.endpoint.url, 80))
    return format_html('<span class="anywhere">{}</span>', to)


@admin.display(description=_("Status"))
def delivery_status(delivery: Delivery) -> str:
    return render_to_string("console/events/delivery_status.html", {"delivery": delivery})


@admin.display(description=_("Last attempt"))
def last_attempt(delivery: Delivery) -> str:
    return render_to_string("console/events/last_attempt.html", {"delivery": delivery})


@admin.display(description=_("Attempts"))
def all_attempts(delivery: Delivery) -> str:
    return render_to_string("console/events/attempts.html", {"delivery": delivery})
