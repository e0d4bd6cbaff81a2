from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tenants.models import BlockedActor


@admin.register(BlockedActor, site=site)
class BlockedActorAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
