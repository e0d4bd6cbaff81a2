from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_events.models import Endpoint, Event


@admin.register(Event, site=site)
class EventAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]


@admin.register(Endpoint, site=site)
class EndpointAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
