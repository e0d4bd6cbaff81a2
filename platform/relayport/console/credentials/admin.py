from django.contrib import admin

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.site import site
from relayport_tenants.models import OAuthClient, Token


@admin.register(Token, site=site)
class TokenAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]


@admin.register(OAuthClient, site=site)
class OAuthClientAdmin(ConsoleAdmin):
    tenant_field = "tenant"
    fields = ["id"]
