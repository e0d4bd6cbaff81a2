from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tools.jobs.models import Job


@admin.register(Job, site=site)
class JobAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
