from django.apps import AppConfig
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _


class SourcesConfig(AppConfig):
    name = "relayport_tools.sources"
    label = "relayport_sources"
    verbose_name = _("Sources")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        add_provider = import_string("relayport_tools.catalogue.registry.add_provider")
        add_provider(import_string("relayport_tools.sources.calling.provider.SourceProvider")())
