from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class SourcesConfig(AppConfig):
    name = "relayport_tools.sources"
    label = "relayport_sources"
    verbose_name = _("Sources")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from relayport_tools.catalogue.registry import add_provider
        from relayport_tools.sources.calling.provider import SourceProvider

        add_provider(SourceProvider())
