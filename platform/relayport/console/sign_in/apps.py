from django.apps import AppConfig
from django.core import checks
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _


class SignInConfig(AppConfig):
    name = "relayport.console.sign_in"
    label = "relayport_sign_in"
    verbose_name = _("Sign-in")

    def ready(self) -> None:
        import_string(f"{self.name}.second_factor.register_secrets")()
        checks.register(import_string(f"{self.name}.checks.check_settings"))
