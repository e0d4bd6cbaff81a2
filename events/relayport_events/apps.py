from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class EventsConfig(AppConfig):
    name = "relayport_events"
    label = "relayport_events"
    verbose_name = _("Events")
    default_auto_field = "django.db.models.BigAutoField"
