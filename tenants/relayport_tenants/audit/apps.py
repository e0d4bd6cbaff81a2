from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AuditConfig(AppConfig):
    name = "relayport_tenants.audit"
    label = "relayport_audit"
    verbose_name = _("Audit")
    default_auto_field = "django.db.models.BigAutoField"
