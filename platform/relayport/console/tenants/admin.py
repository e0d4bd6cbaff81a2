from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tenants.models import Tenant


@admin.register(Tenant, site=site)
class TenantAdmin(ConsoleAdmin):
    tenant_field = "pk"
    fields = ["id"]
