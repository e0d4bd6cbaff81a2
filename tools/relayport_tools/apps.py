from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ToolsConfig(AppConfig):
    name = "relayport_tools"
    label = "relayport_tools"
    verbose_name = _("Tools")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from relayport_tenants.isolation.cursors import guard_connections
        from relayport_tenants.isolation.threads import carry_scope_into_threads
        from relayport_tools.approvals.asking import HeldWrites
        from relayport_tools.catalogue.checks import check_definitions
        from relayport_tools.pipeline.holding import set_holder

        set_holder(HeldWrites())
        guard_connections()
        carry_scope_into_threads()
        # Loading toolsets declares their event types, which every kind of process needs.
        # A fault is left for the same check to report when a command starts.
        check_definitions()
