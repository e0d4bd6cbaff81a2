from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.translation import gettext_lazy as _

from relayport_tenants.base.tracing import check_tracing


class TenantsConfig(AppConfig):
    name = "relayport_tenants"
    label = "relayport_tenants"
    verbose_name = _("Tenants")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from relayport_tenants.migrating import repair

        pre_migrate.connect(repair.prepare_access, sender=self)
        post_migrate.connect(repair.restore_access, sender=self)
        checks.register(check_tracing, "relayport")
