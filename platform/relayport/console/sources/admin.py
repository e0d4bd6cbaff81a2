from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tools.sources.models import Connection, Source


@admin.register(Source, site=site)
class SourceAdmin(ConsoleAdmin):
    tenant_field = None
    fields = ["id"]


@admin.register(Connection, site=site)
class ConnectionAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
