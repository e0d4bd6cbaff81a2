from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in
from django.utils.translation import gettext_lazy as _


class ConsoleConfig(AppConfig):
    name = "relayport.console"
    label = "relayport_console"
    verbose_name = _("Console")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from relayport.console import checks  # noqa: F401
        from relayport.console.staff.sessions import note_sign_in

        user_logged_in.connect(note_sign_in)
