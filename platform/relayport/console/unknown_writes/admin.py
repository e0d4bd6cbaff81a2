from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tools.models import IdempotencyKey


@admin.register(IdempotencyKey, site=site)
class IdempotencyKeyAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
