from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ToolsConfig(AppConfig):
    name = "relayport_tools"
    label = "relayport_tools"
    verbose_name = _("Tools")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        import_module("relayport_tenants.isolation.cursors").guard_connections()
        import_module("relayport_tenants.isolation.threads").carry_scope_into_threads()
        # Loading toolsets declares their event types, which every kind of process needs.
        # A fault is left for the same check to report when a command starts.
        import_module("relayport_tools.catalogue.checks").check_definitions()
