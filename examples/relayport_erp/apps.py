from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ErpConfig(AppConfig):
    name = "relayport_erp"
    label = "relayport_erp"
    verbose_name = _("Sample ERP")
    default_auto_field = "django.db.models.BigAutoField"
