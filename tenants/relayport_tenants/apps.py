from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TenantsConfig(AppConfig):
    name = "relayport_tenants"
    label = "relayport_tenants"
    verbose_name = _("Tenants")
    default_auto_field = "django.db.models.BigAutoField"
