from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tenants.audit.models import AuditEntry, Chain


@admin.register(AuditEntry, site=site)
class AuditEntryAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]


@admin.register(Chain, site=site)
class ChainAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
