from importlib import import_module

import structlog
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
        repair = import_module("relayport_tenants.isolation.repair")
        pre_migrate.connect(repair.prepare_access, sender=self)
        post_migrate.connect(repair.restore_access, sender=self)
        checks.register(check_tracing, "relayport")
        if not structlog.is_configured():
            # Left alone, it would print every frame's variables with a traceback, tokens included.
            structlog.configure(
                processors=[
                    structlog.processors.format_exc_info,
                    structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0),
                ],
                logger_factory=structlog.stdlib.LoggerFactory(),
            )
