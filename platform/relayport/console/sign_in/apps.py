from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _


class SignInConfig(AppConfig):
    name = "relayport.console.sign_in"
    label = "relayport_sign_in"
    verbose_name = _("Sign-in")

    def ready(self) -> None:
        from relayport.console.sign_in.checks import check_settings
        from relayport.console.sign_in.second_factor import register_secrets

        register_secrets()
        checks.register(check_settings)
