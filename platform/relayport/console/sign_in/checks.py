from typing import Any

from django.conf import settings
from django.core.checks import Error

from relayport.console.sign_in import single_sign_on
from relayport.settings import sign_in

# With allauth's own adapters, secrets would be stored in clear and anyone could sign up.
ADAPTERS = ("ACCOUNT_ADAPTER", "MFA_ADAPTER", "SOCIALACCOUNT_ADAPTER")


def check_settings(**kwargs: Any) -> list[Error]:
    errors = [
        Error(f"{name} must be {getattr(sign_in, name)!r}.", id="relayport_sign_in.E001")
        for name in ADAPTERS
        if getattr(settings, name, None) != getattr(sign_in, name)
    ]
    issuer, client_id = single_sign_on.ISSUER, single_sign_on.CLIENT_ID
    if bool(issuer.value) != bool(client_id.value):
        message = f"Set both {issuer.name} and {client_id.name}, or neither."
        errors.append(Error(message, id="relayport_sign_in.E002"))
    if issuer.value and not single_sign_on.is_private_channel(issuer.value):
        errors.append(
            Error(f"{issuer.name} must start with https://.", id="relayport_sign_in.E003")
        )
    return errors
