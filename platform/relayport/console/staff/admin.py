from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.models import ApiKey, StaffMember
from relayport.console.site import site


@admin.register(StaffMember, site=site)
class StaffMemberAdmin(ConsoleAdmin):
    tenant_field = None
    fields = ["id"]


@admin.register(ApiKey, site=site)
class ApiKeyAdmin(ConsoleAdmin):
    tenant_field = None
    fields = ["id"]
